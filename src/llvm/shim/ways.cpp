// Notes what is known of each way out of a branch before any counts, which would hide LLVM's own estimate.
#include "ways.h"

#include <llvm/Analysis/BranchProbabilityInfo.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/PostDominators.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Support/xxhash.h>

#include <cstring>

using namespace llvm;

namespace {

// On the branch itself, so that it outlasts the blocks that are split for counters.
constexpr StringLiteral WAYS = "paa.ways";
// How many instructions a tested value is followed back to where it came from.
constexpr unsigned SOURCE_DEPTH = 4;

uint16_t hashOf(std::initializer_list<uint64_t> words) { return xxh3_64bits({reinterpret_cast<const uint8_t *>(words.begin()), 8 * words.size()}); }

CallBase *asRealCall(Value *value) { return isa<IntrinsicInst>(value) ? nullptr : dyn_cast<CallBase>(value); }

uint64_t calleeOf(CallBase *call) { return call->getCalledFunction() ? xxh3_64bits(call->getCalledFunction()->getName()) : 1; }

// Tells 0, 1, -1, other small numbers and large ones apart, and other values by their opcodes.
uint64_t classOf(Value *value) {
  if (auto *constant = dyn_cast<Constant>(value); constant && constant->isNullValue()) return 1;
  if (auto *number = dyn_cast<ConstantInt>(value)) return number->isOne() ? 2 : number->isMinusOne() ? 3 : number->getValue().ult(128) ? 4 : 5;
  auto *own = dyn_cast<Instruction>(value);
  if (own && own->isCast()) return classOf(own->getOperand(0));
  return own ? 8 + own->getOpcode() : isa<Argument>(value) ? 6 : 7;
}

// The function, variable or field that gave the value, or zero.
uint64_t sourceOf(Value *value, unsigned depth = SOURCE_DEPTH) {
  if (CallBase *call = asRealCall(value)) return calleeOf(call);
  if (auto *load = dyn_cast<LoadInst>(value)) {
    Value *address = load->getPointerOperand();
    if (isa<GlobalVariable>(address)) return xxh3_64bits(address->getName());
    MDNode *tag = load->getMetadata(LLVMContext::MD_tbaa);
    auto *type = tag ? dyn_cast<MDString>(cast<MDNode>(tag->getOperand(0))->getOperand(0)) : nullptr;
    if (type) return xxh3_64bits(type->getString()) + mdconst::extract<ConstantInt>(tag->getOperand(2))->getZExtValue();
    APInt offset(load->getModule()->getDataLayout().getIndexTypeSizeInBits(address->getType()), 0);
    address->stripAndAccumulateConstantOffsets(load->getModule()->getDataLayout(), offset, /*AllowNonInbounds=*/true);
    return 2 + offset.getLimitedValue();
  }
  auto *own = dyn_cast<Instruction>(value);
  return depth && isa_and_nonnull<CastInst, BinaryOperator, CmpInst, SelectInst>(own) ? sourceOf(own->getOperand(0), depth - 1) : 0;
}

void describeTest(Way &way, Instruction *branch, unsigned index) {
  Value *left = isa<BranchInst>(branch) ? cast<BranchInst>(branch)->getCondition() : branch->getOperand(0), *right = left;
  // As it holds on this way. Of a `switch`, only the default stands out.
  uint64_t relation = 256 * branch->getOpcode() + (index == 0);
  if (auto *compare = dyn_cast<CmpInst>(left); compare && isa<BranchInst>(branch)) {
    relation = index == 0 ? compare->getPredicate() : compare->getInversePredicate();
    left = compare->getOperand(0), right = compare->getOperand(1);
  }
  way.relation = hashOf({relation, left->getType()->getTypeID(), left->getType()->getScalarSizeInBits(), isa<Constant>(right) ? classOf(right) : 0});
  way.operands = hashOf({relation, classOf(left), classOf(right)});
  way.source = hashOf({relation, sourceOf(left), isa<Constant>(right) ? classOf(right) : sourceOf(right)});
}

uint16_t courseOf(BasicBlock *from, BasicBlock *to, LoopInfo &loops, PostDominatorTree &later) {
  Loop *loop = loops.getLoopFor(from);
  auto leadsTo = [&](auto isEnd) { return isEnd(to) || (to->getSingleSuccessor() && isEnd(to->getSingleSuccessor())); };
  bool facts[] = {
      loop != nullptr,
      loop && !loop->contains(to),
      loop && leadsTo([&](BasicBlock *own) { return own == loop->getHeader(); }),
      leadsTo([&](BasicBlock *own) { return loops.isLoopHeader(own) && !loops.getLoopFor(own)->contains(from); }),
      later.dominates(to, from),
      to->getUniquePredecessor() != nullptr,
      leadsTo([](BasicBlock *own) { return succ_empty(own); }),
      any_of(*to, [](Instruction &own) { return asRealCall(&own); }),
      any_of(*to, [](Instruction &own) { return isa<StoreInst>(own); }),
      to == from->getNextNode(),
      loop && loop->getLoopDepth() > 1,
      from->isEntryBlock(),
  };
  uint16_t course = 0;
  for (auto [bit, holds] : enumerate(facts)) course |= holds << bit;
  return course;
}

}  // namespace

void noteWays(Function &function, FunctionAnalysisManager &analyses) {
  for (BasicBlock &block : function) {
    Instruction *branch = block.getTerminator();
    if (succ_size(&block) < 2 || !isa<BranchInst, SwitchInst, IndirectBrInst>(branch)) continue;
    auto &estimates = analyses.getResult<BranchProbabilityAnalysis>(function);
    SmallVector<Way> ways;
    for (auto [index, to] : enumerate(successors(&block))) {
      Way &way = ways.emplace_back();
      way.estimate = std::max<uint64_t>(estimates.getEdgeProbability(&block, unsigned(index)).scale(UINT16_MAX), 1);
      way.course = courseOf(&block, to, analyses.getResult<LoopAnalysis>(function), analyses.getResult<PostDominatorTreeAnalysis>(function));
      describeTest(way, branch, index);
      auto call = find_if(*to, [](Instruction &own) { return asRealCall(&own); });
      way.callee = call == to->end() ? 0 : calleeOf(asRealCall(&*call));
    }
    StringRef bytes(reinterpret_cast<const char *>(ways.data()), ways.size_in_bytes());
    branch->setMetadata(WAYS, MDNode::get(function.getContext(), MDString::get(function.getContext(), bytes)));
  }
}

Way notedWay(Instruction *branch, unsigned index) {
  Way way;
  MDNode *noted = branch->getMetadata(WAYS);
  if (noted) std::memcpy(&way, cast<MDString>(noted->getOperand(0))->getString().data() + index * sizeof way, sizeof way);
  return way;
}

extern "C" void paa_forget_ways(Function *function) {
  for (BasicBlock &block : *function) block.getTerminator()->setMetadata(WAYS, nullptr);
}
