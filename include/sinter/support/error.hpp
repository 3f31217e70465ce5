#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "sinter/support/config.hpp"
#include "sinter/support/location.hpp"

namespace sinter {

/// The base of everything that sinter throws.
struct Error : std::runtime_error {
  using runtime_error::runtime_error;
};
/// An ill-formed expression.
struct DefinitionError : Error {
  using Error::Error;
};
/// An illegal schedule.
struct ScheduleError : Error {
  using Error::Error;
};
/// A call's arguments do not fit.
struct ArgumentError : Error {
  using Error::Error;
};
/// Past a documented limit.
struct LimitError : Error {
  using Error::Error;
};
/// Carries the compiler's log.
struct CompileError : Error {
  using Error::Error;
};
/// Carries the driver's status, or what the emulator found.
struct DeviceError : Error {
  using Error::Error;
};
/// A file cannot be read or written, is damaged, or holds what sinter has no type for.
struct FileError : Error {
  using Error::Error;
};
/// A broken invariant: a fault of sinter's, never of the caller's.
struct InternalError : Error {
  using Error::Error;
};

namespace detail {

/// "file:line: cause", then "\n  fix: ..." if there is one.
std::string errorText(Location where, std::string_view cause, std::string_view fix);

template <class Kind>
[[noreturn]] void fail(Location where, std::string_view cause, std::string_view fix = {}) {
  throw Kind(errorText(where, cause, fix));
}

[[noreturn]] void internalError(std::string_view what, Location where = Location::current());

inline void invariant(bool holds, std::string_view what, Location where = Location::current()) {
  if (!holds) internalError(what, where);
}

}  // namespace detail
}  // namespace sinter
