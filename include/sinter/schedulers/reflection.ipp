#pragma once

#include <boost/hana/accessors.hpp>
#include <boost/hana/adapt_struct.hpp>
#include <boost/hana/first.hpp>
#include <boost/hana/for_each.hpp>
#include <boost/hana/second.hpp>
#include <boost/hana/string.hpp>
#include <type_traits>

#include "sinter/schedulers/reflection.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace reflection {

template <class Field>
std::string fieldText(const Field& field) {
  if constexpr (std::is_same_v<Field, bool>) {
    return field ? "true" : "false";
  } else if constexpr (std::is_enum_v<Field> && requires { toString(field); }) {
    return toString(field);
  } else if constexpr (std::is_enum_v<Field>) {
    return concat(static_cast<long long>(field));
  } else {
    return concat(field);
  }
}

}  // namespace reflection

template <class Params>
std::string describeParams(const Params& params) {
  namespace hana = boost::hana;
  std::vector<std::string> fields;
  hana::for_each(hana::accessors<Params>(), [&](const auto& field) {
    fields.push_back(concat(hana::first(field).c_str(), '=',
                            reflection::fieldText(hana::second(field)(params))));
  });
  return join(fields, " ");
}

}  // namespace sinter::detail
