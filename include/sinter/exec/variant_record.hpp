// Interfaces and variants as the fields of a record. Saved executables hold them, so every field
// and name stays readable: add new fields as optional ones, and never rename one.
#pragma once

#include <memory>

#include "sinter/exec/variant.hpp"
#include "sinter/support/record.hpp"

namespace sinter::detail {

void writeInterface(RecordWriter& out, const Interface& interface);
/// All of it but its modules.
void writeVariant(RecordWriter& out, const Interface& interface, const Variant& variant);

// These check every index, and throw BadRecord.
Interface readInterface(RecordReader& in);
std::shared_ptr<Variant> readVariant(RecordReader& in, const Interface& interface);

}  // namespace sinter::detail
