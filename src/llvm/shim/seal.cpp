// Takes from a copy of a loop every fact that its guard did not prove. `../seal.rs` says why.
#include "processor.h"

#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

using namespace llvm;

namespace {

Value *unknownZero(IRBuilder<> &builder) {
  auto *identity = InlineAsm::get(FunctionType::get(builder.getInt64Ty(), builder.getInt64Ty(), false), "", "=r,0", false);
  CallInst *zero = builder.CreateCall(identity, builder.getInt64(0));
  zero->setDoesNotAccessMemory();
  for (auto promise : {Attribute::NoUnwind, Attribute::WillReturn}) zero->addFnAttr(promise);
  return zero;
}

// Moves each pointer that comes from outside by a zero that LLVM cannot see. It still knows which object the
// pointer leads into, and how far apart two pointers are, but not that any byte there can be read.
void hideExtents(ArrayRef<BasicBlock *> blocks) {
  SmallPtrSet<BasicBlock *, 16> inside(blocks.begin(), blocks.end());
  const DataLayout &layout = blocks[0]->getModule()->getDataLayout();
  auto isEntering = [&](Instruction *own) { return isa<PHINode>(own) && own->getParent() == blocks[0]; };
  SmallVector<Use *> uses;
  for (BasicBlock *block : blocks)
    for (Instruction &instruction : *block)
      for (Use &use : instruction.operands()) {
        auto *definition = dyn_cast<Instruction>(use.get());
        bool isOutside = !definition || !inside.contains(definition->getParent()) || isEntering(definition);
        bool isPointer = use->getType() == PointerType::getUnqual(block->getContext());
        // A call may need the very variable, as `llvm.lifetime.start` does.
        bool mayLeadToLoad = !isa<CallBase>(instruction) && !isEntering(&instruction);
        if (isOutside && isPointer && mayLeadToLoad && !isAlwaysReadable(use, layout)) uses.push_back(&use);
      }
  IRBuilder<> builder(&*blocks[0]->getFirstInsertionPt());
  Value *zero = unknownZero(builder);
  DenseMap<Value *, Value *> moved;
  for (Use *use : uses) {
    Value *&pointer = moved[use->get()];
    if (!pointer) pointer = builder.CreateGEP(builder.getInt8Ty(), use->get(), zero);
    use->set(pointer);
  }
}

bool isFloatOrDouble(Type *type) { return type->getScalarType()->isFloatTy() || type->getScalarType()->isDoubleTy(); }

bool isInexactFunction(CallInst *call) {
  namespace I = Intrinsic;
  constexpr I::ID INEXACT[] = {I::not_intrinsic, I::pow, I::powi, I::sin, I::cos, I::exp, I::exp2, I::exp10, I::log, I::log2, I::log10};
  return is_contained(INEXACT, call->getIntrinsicID());
}

// LLVM rewrites a maths function of a constant, as `pow(x, -1)` to `1 / x`, which may round differently.
void hideArguments(CallInst *call) {
  IRBuilder<> builder(call);
  for (Use &argument : call->args()) {
    Type *type = argument->getType();
    if (isa<Constant>(argument) || !(type->isIntegerTy() || type->isFloatTy() || type->isDoubleTy())) continue;
    Type *bits = builder.getIntNTy(type->getScalarSizeInBits());
    Value *same = builder.CreateXor(builder.CreateBitCast(argument, bits), builder.CreateZExtOrTrunc(unknownZero(builder), bits));
    argument = builder.CreateBitCast(same, type);
  }
}

// In the copy, a value that passed through memory may turn out to be a constant.
void keepRounding(Instruction &instruction) {
  auto *call = dyn_cast<CallInst>(&instruction);
  if (!call || !isFloatOrDouble(call->getType()) || call->hasAllowReassoc()) return;
  if (call->getIntrinsicID() == Intrinsic::fmuladd) settleFusion(call);
  else if (isInexactFunction(call)) hideArguments(call);
}

constexpr Attribute::AttrKind EXTENTS[] = {Attribute::Dereferenceable, Attribute::DereferenceableOrNull};

void dropExtent(Instruction &instruction) {
  for (unsigned kind : {LLVMContext::MD_dereferenceable, LLVMContext::MD_dereferenceable_or_null}) instruction.setMetadata(kind, nullptr);
  if (auto *call = dyn_cast<CallBase>(&instruction))
    for (auto kind : EXTENTS) call->removeRetAttr(kind);
}

bool readsMemory(ArrayRef<BasicBlock *> blocks) {
  return any_of(blocks, [](BasicBlock *block) { return any_of(*block, [](Instruction &own) { return isa<LoadInst>(own); }); });
}

void dropClaims(Instruction &instruction) {
  for (unsigned kind : {LLVMContext::MD_tbaa, LLVMContext::MD_tbaa_struct}) instruction.setMetadata(kind, nullptr);
  dropExtent(instruction);
}

}  // namespace

void withdrawExtents(Function &function) {
  // Afterwards nothing would tell a read that LLVM has taken out of a branch from one that the program makes.
  restoreEarlyReads(function);
  for (auto kind : EXTENTS) {
    for (Argument &argument : function.args()) argument.removeAttr(kind);
    function.removeRetAttr(kind);
  }
  for_each(instructions(function), dropExtent);
}

void sealClone(Function &clone) {
  withdrawExtents(clone);
  for_each(instructions(clone), dropClaims);
  DominatorTree dominators(clone);
  LoopInfo loops(dominators);
  for (Loop *loop : loops.getLoopsInPreorder()) {
    if (!loop->isInnermost() || loop->getNumBlocks() == 1 || !readsMemory(loop->getBlocks()) || loop->getHeader()->isEHPad()) continue;
    SmallVector<BasicBlock *> blocks{addEntrance(loop)};
    append_range(blocks, loop->blocks());
    hideExtents(blocks);
  }
}

BasicBlock *addEntrance(Loop *loop) {
  SmallSetVector<BasicBlock *, 2> entering;
  for (BasicBlock *from : predecessors(loop->getHeader()))
    if (!loop->contains(from)) entering.insert(from);
  return SplitBlockPredecessors(loop->getHeader(), entering.getArrayRef(), "");
}

void settleFusion(CallInst *call) {
  IRBuilder<> builder(call);
  builder.setFastMathFlags(call->getFastMathFlags());
  SmallVector<Value *> operands(call->args());
  call->replaceAllUsesWith(canFuse(*call->getFunction()) ? builder.CreateIntrinsic(Intrinsic::fma, call->getType(), operands)
                                                         : builder.CreateFAdd(builder.CreateFMul(operands[0], operands[1]), operands[2]));
  call->eraseFromParent();
}

extern "C" {

Instruction *paa_add_barrier(Instruction *point) {
  IRBuilder<> builder(point);
  CallInst *barrier = builder.CreateCall(InlineAsm::get(FunctionType::get(builder.getVoidTy(), false), "", "~{memory}", true));
  for (auto promise : {Attribute::NoUnwind, Attribute::WillReturn}) barrier->addFnAttr(promise);
  return barrier;
}

// The first of the blocks is the only way into the others. Without `hasBranches`, every load there always runs.
void paa_withdraw_facts(BasicBlock **region, size_t size, bool hasBranches) {
  SmallVector<BasicBlock *> blocks(region, region + size);
  restoreNotedReads(blocks);
  hasBranches |= blocks.size() > size;
  for (BasicBlock *block : blocks) for_each(*block, dropClaims);
  for (BasicBlock *block : blocks)
    for (Instruction &instruction : make_early_inc_range(*block)) keepRounding(instruction);
  if (hasBranches && readsMemory(blocks)) hideExtents(blocks);
}
}
