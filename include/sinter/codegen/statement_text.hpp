#pragma once

#include "sinter/codegen/operation_text.hpp"
#include "sinter/codegen/source_writer.hpp"

namespace sinter::detail {

/// Writes statements as CUDA.
class StatementWriter {
 public:
  StatementWriter(const Kernel& kernel, SourceWriter& source);

  void write(const Block& block);
  /// The types that the statements written so far need before the kernel.
  const std::string& definitions() const { return definitions_; }

 private:
  void write(const Statement& statement, const std::string& declaration);
  void writeBare(const Statement& statement, const std::string& declaration);
  void writeLet(const Let& let);
  void writeLoop(const Statement& loop);
  void writeChoice(const Statement& choice);
  void writeReducing(const Statement& statement);
  std::string declarationOf(BufferId id);
  /// An operand, held in the type that its operation wants.
  std::string held(const Source& value);
  /// The same, given the text of the stored element.
  std::string converted(const Source& value, const std::string& element) const;
  /// The right side of an Assign, as its buffer stores it.
  std::string assigned(const Statement& statement);

  /// The name of a function, not to be inlined, that does an Assign's operation.
  std::string outlined(const Statement& statement, const std::vector<DataType>& types);

  // In vector_text.ipp.
  void writeVector(const Statement& copy);
  void writeBulkCopy(const Statement& copy);
  bool writeAsynchronous(const Statement& copy);
  void writeWholeCopy(const std::string& to, const std::string& from, int bytes);

  // In mma_text.ipp.
  void writeLoadMatrices(const Statement& load);
  void writeMma(const Statement& mma);

  // In combine_text.ipp.
  void writeCombine(const Statement& combine);
  std::string definePartial(const Statement& combine);

  const Kernel& kernel_;
  SourceWriter& source_;
  std::string definitions_;
  std::map<std::string, std::string> defined_;  // the names of those, by their bodies
  bool outlinesLongOperations_ = false;
};

/// `text`, in parentheses unless it is a primary or postfix expression.
std::string asOperand(std::string text);
std::string cudaTypeName(DataType type);

/// One `mergeText` for each reducer of a statement.
std::vector<std::string> mergeStatements(const Kernel& kernel, const Statement& statement,
                                         const std::vector<std::string>& into,
                                         const std::vector<std::string>& from);
/// The identity of each of its slots.
std::vector<std::string> identities(const Kernel& kernel, const Statement& statement);

}  // namespace sinter::detail
