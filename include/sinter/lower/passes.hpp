// The passes of lowering, in their order. The table is in lower.ipp.
#pragma once

#include "sinter/kernel/target.hpp"
#include "sinter/lower/part.hpp"
#include "sinter/scalar/facts.hpp"

namespace sinter::detail {

// ---- From the graph. These refuse illegal schedules, and know nothing of a call's arguments. ----

/// Drops dead operations, recomputes what views read, takes MMAs to their operands, and finds the
/// loops.
void analyzeLoops(KernelPart& part);
/// Refuses what the rules of scheduling forbid although lowering would cope: two axes of one tensor
/// that are the same axis, and a Strict vector across a tensor's rows.
void checkHandSchedule(KernelPart& part);

/// Finds each statement's indices and guards, once the launch's extents are final.
void findFrames(KernelPart& part, Kernel& kernel);
/// Gives each tensor a buffer.
void allocate(KernelPart& part, Kernel& kernel);
/// Refuses Async and Bulk copies of a kind that the hardware has not.
void checkAsynchronousCopies(KernelPart& part, Kernel& kernel);
/// Makes each operation's statements, and checks that each read finds its element.
void buildStatements(KernelPart& part, Kernel& kernel);
/// Puts statements that share a loop into one instance of it, each after its producers.
void buildNests(KernelPart& part, Kernel& kernel);
/// Makes circular buffers load ahead.
///
///     for i: a = x[i]; use(a)   ->   a[0] = x[0]; for i: a[(i+1) % 2] = x[i+1]; use(a[i % 2])
void pipelineLoads(KernelPart& part, Kernel& kernel);

// ---- For one class of calls. ----

/// Rewrites every expression by the facts, and drops what can never run.
void specialize(KernelPart& part, Kernel& kernel, Facts& facts);
/// Starts Async and Bulk copies where they stand, and waits for them before their first readers.
void startAsynchronousCopies(KernelPart& part, Kernel& kernel, Facts& facts);
/// Orders writes before other threads' reads, and those reads before the next writes.
void insertBarriers(KernelPart& part, Kernel& kernel, Facts& facts);
/// Places buffers in shared and work memory. Shared ones that a barrier keeps apart overlap.
void layOutMemory(KernelPart& part, Kernel& kernel, Facts& facts);
/// Gives each Mma statement its operands in registers, once for all the results that share them.
///
///     for m: for n: c[m, n] += mma(a[m], b[n])
///       ->   for m: x[m] = a[m];   for n: y[n] = b[n];   for m: for n: c[m, n] += mma(x[m], y[n])
void loadMmaFragments(KernelPart& part, Kernel& kernel, Facts& facts);
/// Copies each outermost Unswitch or Unroll loop.
///
///     for i < 4: if (b + i < n) f(i)   ->   if (b + 3 < n) for i < 4: f(i)   else the same as
///     before
void unswitch(KernelPart& part, Kernel& kernel, Facts& facts);
/// Turns each Vectorize loop into one access.
void vectorize(KernelPart& part, Kernel& kernel, Facts& facts);
/// Turns guards into as few `if`s as will do, as far out as they can stand.
void placeGuards(KernelPart& part, Kernel& kernel, Facts& facts);
///     for k: { load fragments; mma }   copy ahead
///       ->   for k: { load fragments; if k == 0: copy ahead; mma }
void moveCopiesAmongProducts(KernelPart& part, Kernel& kernel, Facts& facts);

// ---- On the whole kernel. ----

/// Makes the parts' bodies the kernel's, each in its own range of blocks.
void joinParts(std::vector<KernelPart>& parts, Kernel& kernel, Facts& facts);
/// 32 bits if no index, nor any step towards one, can reach 2^31, and none of `others`.
void chooseIndexWidth(Kernel& kernel, Facts& facts, const std::vector<Expr>& others = {});
/// Lists what the host must pass.
void collectParameters(Kernel& kernel, const SymbolNamer& symbolName);

}  // namespace sinter::detail
