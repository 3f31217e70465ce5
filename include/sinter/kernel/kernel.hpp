#pragma once

#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "sinter/ir/op_table.hpp"
#include "sinter/ir/reducer.hpp"
#include "sinter/ir/schedule_types.hpp"
#include "sinter/kernel/collective.hpp"
#include "sinter/kernel/signature.hpp"
#include "sinter/kernel/target.hpp"
#include "sinter/support/id.hpp"

namespace sinter::detail {

struct Buffer;
using BufferId = Id<Buffer>;

struct Buffer {
  std::string name = {};              // empty if the user gave the tensor none
  DataType type = DataType::Float32;  // as stored: Float32 for a narrow float that is kept wide
  MemoryType memory = MemoryType::Local;
  Expr size = 1;        // in elements, unless it is an argument
  int alignment = 0;    // in bytes, where a vector access needs more than the type has
  int argument = -1;    // the Layout buffer; a Global buffer with none is work memory
  Expr address = {};    // of an argument
  Expr offset = {};     // in bytes, within shared or work memory
  bool zeroed = false;  // work memory that is zero before and after the kernel
  bool written = false;
  std::vector<int> rewritingLoops = {};  // those whose iterations write the same elements again
};

/// How far away the writer of an element that is read may be.
enum class Reach : std::uint8_t { Thread, Block, Grid };

struct Element {
  BufferId buffer = {};
  Expr index = {};
  Reach reach = Reach::Thread;
};

/// An element, or `scalar` if there is no buffer.
struct Source {
  Element element = {};
  Expr scalar = {};
  DataType dtype = DataType::Float32;  // of the element's tensor
  DataType as = DataType::Float32;     // what the operation wants
};

/// Gives a variable its value for one statement.
struct Let {
  /// The last place among `count` elements, `stride` apart from the source, that holds `wanted`,
  /// or -1. An element outside [0, extent) is a fault.
  struct Search {
    Expr count, stride, wanted, extent;
  };
  Expr variable;
  Source source;
  std::optional<Search> search = {};
};

enum class StatementKind : std::uint8_t {
  Loop,
  If,          // runs the first branch whose condition holds
  Declare,     // the Local buffer of results[0]
  Assign,      // results[0] = op(operands)
  Vector,      // a copy of `extent` lanes, contiguous and aligned except in Local memory
  Initialize,  // sets the results to the identities of the reducers
  Accumulate,  // merges the operands into the results
  Combine,     // merges the whole of the result buffers across threads
  /// A warp loads `extent` matrices of 8 x 8 into the fragment results[0]; each lane's operand is
  /// the start of a row. If `vectorMode` is Ragged, some rows may never have been written.
  LoadMatrices,
  Mma,       // a warp adds the product of two fragments to each lane's four results
  BulkCopy,  // starts `extent` elements towards results[0], on the mbarrier results[1]
  WaitBulk,  // for the mbarrier results[0], which is used again if `extent` is 1
  Barrier,
  GridBarrier,  // on the counter of results[0]
  CommitCopies,
  WaitCopies,  // until at most `extent` groups of asynchronous copies are pending
};

struct Statement;
using Block = std::vector<Statement>;

struct Branch {
  Expr condition;
  Block body;

  Branch(Expr when = 1);
  Branch(Expr when, Block statements);
};

/// What a Combine needs beside its buffers.
struct Exchange {
  Collective collective;
  BufferId shared = {}, workspace = {}, counters = {};
  Expr entry = {}, entries = 1;  // which of the times that a block gets here this is
};

struct Statement {
  StatementKind kind = StatementKind::Assign;
  /// Guards, until a pass makes them an If. Unswitching may drop `bounds` but never `predicate`.
  Expr bounds = 1, predicate = 1;
  std::vector<Let> lets = {};         // made inside the guards
  std::vector<Branch> branches = {};  // a Loop has one

  /// A Loop's or a Vector's, which is 0 if the extent is 1. Of a last-block Combine, the flag that
  /// it sets.
  Expr variable = {};
  Expr extent = {};
  int loop = -1;  // a Loop's number, which its copies share
  ParallelType loopType = ParallelType::Serial;
  int unrollFactor = 0;  // 0 leaves it to the extent and the type

  std::vector<Element> results = {};
  std::vector<Source> operands = {};
  Op op = Op::Copy;
  DataType dtype = DataType::Float32;  // of an Assign's result
  std::vector<Reducer> reducers = {};
  std::optional<Exchange> exchange = {};
  VectorMode vectorMode = VectorMode::Strict;
  bool approximate = false;   // nothing wider than 16 bits will show the result
  bool asynchronous = false;  // a copy that lands by the next WaitCopies
  bool hasFallback = false;   // an If whose second branch does the same as its first, but slower
  bool isolated = false;      // an If whose branches share no index arithmetic
  bool transposed = false;    // a LoadMatrices that transposes each matrix

  Block& body() { return branches[0].body; }
  const Block& body() const { return branches[0].body; }
};

inline Branch::Branch(Expr when) : condition(std::move(when)) {}
inline Branch::Branch(Expr when, Block statements)
    : condition(std::move(when)), body(std::move(statements)) {}

/// A kernel as a nest of loops.
struct Kernel {
  Signature signature;
  Target target;
  Arena<Buffer> buffers;
  Block body;
  int threadLimit = 1024;  // for its launch bounds
  int residentBlocks = 0;  // the blocks that must fit on an SM, or 0 to leave it to the compiler
  int variableCount = 0;   // Loop and Data symbols are numbered from this
  /// The next kernel has a dependent launch, and may prepare itself while this one runs.
  bool releasesNext = false;

  // Places in signature.parameters.
  std::unordered_map<BufferId, int> pointers;
  std::unordered_map<Expr, int> uniforms;  // of the index type
  std::unordered_map<Expr, int> divisors;  // a Multiplier, followed by its Shift
  int faultParameter = -1;

  /// The place of the parameter that brings the uniform operand `value`.
  int parameterOf(const Source& value) const;
};

/// The type in which a uniform operand reaches the kernel.
DataType parameterType(const Source& value);

/// The size of one thread's partial results in a Combine.
int partialBytes(const Kernel& kernel, const Statement& combine);

Statement loopOver(int number, Expr variable, Expr extent, ParallelType type, Block body);
Statement conditional(std::vector<Branch> branches);
/// `fast` where `test` holds, else `fallback`, which has the same effect.
Statement withFallback(const Expr& test, Statement fast, Statement fallback);
void append(Block& block, Block more);

/// Visits each statement, then those inside it.
void forEachStatement(const Block& block, const std::function<void(const Statement&)>& visit);
void forEachStatement(Block& block, const std::function<void(Statement&)>& visit);
/// Visits each block, after those inside it.
void forEachBlock(Block& block, const std::function<void(Block&)>& visit);

/// The statement's own accesses, with whether each writes.
void forEachAccess(const Statement& statement,
                   const std::function<void(const Element&, bool writes)>& visit);
/// The same, for those inside it too.
void forEachAccessWithin(const Statement& statement,
                         const std::function<void(const Element&, bool writes)>& visit);

/// The statement's own expressions of the index type, which leaves out uniform operands.
void forEachIndex(Statement& statement, const std::function<void(Expr&)>& visit);
void forEachIndex(const Statement& statement, const std::function<void(const Expr&)>& visit);
void rewriteIndices(Block& block, const std::function<Expr(const Expr&)>& rewrite);

/// Whether all the threads of a block, or of a warp, must run it together.
bool isCollective(const Statement& statement);

}  // namespace sinter::detail
