// CUDA text with hooks, through which a kernel of the user's own takes part in fusion.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "sinter/dsl/tensor_view.hpp"

namespace sinter {
namespace detail {
struct ParsedTemplate;
}

/// One marker in a template's text.
struct Hook {
  enum class Kind {
    Signature,  // @signature
    Load,       // @load(input, index...) or @load<lanes, axis>(input, to, index...)
    Modify,     // @modify(modification, value..., index...)
    Store,      // @store(output, value, index...) or @store<lanes, axis>(output, values, index...)
    Epilogue,   // as a Store, into the template's own memory
  };
  Kind kind = Kind::Signature;
  /// "signature", "load(x)", and for a further use "load(x)#2".
  std::string id = {};
  std::string target = {};
  int lanes = 0;  // 0 for one element, by value
  int axis = -1;  // along which the lanes lie
  int argumentCount = 0;
  int line = 1;
};

class KernelTemplate {
 public:
  /// Throws DefinitionError for a malformed or unknown marker, and unless there is one @signature.
  KernelTemplate(std::string name, const std::string& text, Location where = Location::current());

  const std::string& name() const;
  const std::vector<Hook>& hooks() const;

 private:
  friend class TemplateText;
  std::shared_ptr<const detail::ParsedTemplate> parsed_;
};

/// The code of one hook. But for the signature's it is a C++ lambda, which the text calls with the
/// marker's arguments after the first.
class HookBody {
 public:
  void append(const std::string& code, Location where = Location::current());
  /// A name that neither the template nor this body has used yet.
  std::string temporary(const std::string& stem);

 private:
  friend class TemplateText;
  HookBody() = default;

  std::shared_ptr<const detail::ParsedTemplate> parsed_;
  std::string id_, code_;
  std::vector<std::string> temporaries_;
  bool isFinal_ = false;
};

/// A template whose hooks are being filled, in any order. `call` does this for you.
class TemplateText {
 public:
  explicit TemplateText(const KernelTemplate& pattern);

  /// These throw DefinitionError for a hook that is unknown or already final.
  HookBody& select(const std::string& hook, Location where = Location::current());
  void finalize(const std::string& hook, Location where = Location::current());
  /// Throws DefinitionError unless every hook is final.
  std::string text(Location where = Location::current()) const;

 private:
  std::shared_ptr<const detail::ParsedTemplate> parsed_;
  std::vector<HookBody> bodies_;
};

/// What the hooks and names of a template stand for in one call.
struct TemplateArguments {
  struct Input {
    std::string name;
    TensorView tensor;
  };
  struct Output {
    std::string name;
    DataType dtype;
    std::vector<Scalar> sizes;
  };
  /// A kernel parameter of that name: a `long long` or a `double`.
  struct Value {
    std::string name;
    Scalar value;
  };
  /// `function` gets the template's values, of `types`, and their Int64 indices among `sizes`. It
  /// is called once, by `call`, and may use the values only elementwise.
  struct Modification {
    std::string name;
    std::vector<DataType> types;
    std::vector<Scalar> sizes;
    std::function<TensorView(const std::vector<TensorView>& values,
                             const std::vector<TensorView>& indices)>
        function;
  };

  std::vector<Input> inputs = {};
  std::vector<Output> outputs = {};
  std::vector<Value> values = {};
  std::vector<Modification> modifications = {};
  std::array<Scalar, 3> grid = {1, 1, 1};
  std::array<int, 3> block = {1, 1, 1};
  Scalar sharedBytes = 0;  // dynamic
  /// The sizes of the parameters `unsigned char* work` and `unsigned* counters`. The counters start
  /// at zero, and the kernel must leave them so.
  Scalar workBytes = 0, counterCount = 0;
};

/// Adds one kernel made from `pattern` to the fusion, and returns its outputs. The operations that
/// define its inputs run in its load hooks, and elementwise users of its first output in the store
/// hooks. It must store each element of each output exactly once.
std::vector<TensorView> call(const KernelTemplate& pattern, const TemplateArguments& arguments,
                             Location where = Location::current());

}  // namespace sinter
