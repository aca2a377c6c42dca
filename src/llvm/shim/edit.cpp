// Changes to the shape of a function or module.
#include "host.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/Instructions.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>
#include <llvm/Transforms/Utils/SSAUpdater.h>

using namespace llvm;

namespace {

SmallVector<BasicBlock *> cloneBlocks(ArrayRef<BasicBlock *> blocks, Function *into, ValueToValueMapTy &map) {
  SmallVector<BasicBlock *> copies;
  for (BasicBlock *block : blocks) map[block] = copies.emplace_back(CloneBasicBlock(block, map, "", into));
  remapInstructionsInBlocks(copies, map);
  return copies;
}

}  // namespace

extern "C" {

// A new block that takes over the edges from `sources` to `target`, or null if there can be none.
BasicBlock *paa_split_edges(BasicBlock *target, BasicBlock **sources, size_t count) {
  return target->isEHPad() ? nullptr : SplitBlockPredecessors(target, {sources, count}, "");
}

// Ends the block before `first` with a jump, and returns the block that now starts there. Fixed
// variables stay in the entry block, where they cost nothing.
BasicBlock *paa_split_block(Instruction *first) {
  BasicBlock *head = first->getParent();
  SmallVector<AllocaInst *> fixed;
  if (head->isEntryBlock())
    for (Instruction &later : make_range(first->getIterator(), head->end()))
      if (auto *alloca = dyn_cast<AllocaInst>(&later); alloca && alloca->isStaticAlloca()) fixed.push_back(alloca);
  BasicBlock *tail = head->splitBasicBlock(first);
  for (AllocaInst *alloca : fixed) alloca->moveBefore(*head, head->getFirstInsertionPt());
  return tail;
}

void paa_move_before(Instruction *instruction, Instruction *point) {
  instruction->moveBefore(*point->getParent(), point->getIterator());
}

// The first instruction after `definition` that code may be put before.
Instruction *paa_point_after(Instruction *definition) {
  auto point = *definition->getInsertionPointAfterDef();
  while (isa<AllocaInst>(point)) ++point;
  return &*point;
}

// Asks for the loop that `latch` closes to start on a boundary, keeping its other hints.
void paa_align_loop(Instruction *latch, unsigned bytes) {
  LLVMContext &context = latch->getContext();
  Metadata *hint[] = {MDString::get(context, "llvm.loop.align"),
                      ConstantAsMetadata::get(ConstantInt::get(Type::getInt32Ty(context), bytes))};
  MDNode *hints = latch->getMetadata(LLVMContext::MD_loop);
  latch->setMetadata(LLVMContext::MD_loop, makePostTransformationMetadata(context, hints, {}, {MDNode::get(context, hint)}));
}

// Withdraws the source's request to unroll the loop, which LLVM would warn about once for each copy.
void paa_drop_unroll_pragma(Instruction *latch) {
  MDNode *hints = latch->getMetadata(LLVMContext::MD_loop);
  latch->setMetadata(LLVMContext::MD_loop, makePostTransformationMetadata(latch->getContext(), hints, {"llvm.loop.unroll."}, {}));
}

void paa_drop_type(Instruction *access) {
  for (unsigned kind : {LLVMContext::MD_tbaa, LLVMContext::MD_tbaa_struct}) access->setMetadata(kind, nullptr);
}

// Copies a region with one entry, and lets the code after it take values from either copy. Each of
// `values` (instructions or blocks) is replaced by its copy. Nothing branches to the copy yet.
void paa_clone_region(BasicBlock **region, size_t size, Value **values, size_t count) {
  ArrayRef<BasicBlock *> blocks(region, size);
  ValueToValueMapTy map;
  SmallPtrSet<BasicBlock *, 16> inside(blocks.begin(), blocks.end());
  auto copyOf = [&](Value *value) -> Value * {
    Value *copy = map.lookup(value);
    return copy ? copy : value;
  };
  for (BasicBlock *copy : cloneBlocks(blocks, blocks[0]->getParent(), map)) inside.insert(copy);
  for (BasicBlock *block : blocks)
    for (BasicBlock *exit : successors(block))
      if (!inside.contains(exit))
        for (PHINode &phi : exit->phis())
          phi.addIncoming(copyOf(phi.getIncomingValueForBlock(block)), cast<BasicBlock>(copyOf(block)));
  for (BasicBlock *block : blocks)
    for (Instruction &instruction : *block) {
      SmallVector<Use *> escaping;
      for (Use &use : instruction.uses()) {
        auto *phi = dyn_cast<PHINode>(use.getUser());
        if (!inside.contains(phi ? phi->getIncomingBlock(use) : cast<Instruction>(use.getUser())->getParent()))
          escaping.push_back(&use);
      }
      if (escaping.empty()) continue;
      SSAUpdater updater;
      updater.Initialize(instruction.getType(), instruction.getName());
      updater.AddAvailableValue(block, &instruction);
      updater.AddAvailableValue(cast<BasicBlock>(copyOf(block)), copyOf(&instruction));
      for (Use *use : escaping) updater.RewriteUse(*use);
    }
  for (Value *&value : MutableArrayRef<Value *>(values, count)) value = copyOf(value);
}

// A copy of the body that still refers to the function's own arguments and debug info.
Function *paa_back_up(Function *function) {
  Function *backup = Function::Create(function->getFunctionType(), GlobalValue::PrivateLinkage, "", function->getParent());
  ValueToValueMapTy map;
  // Debug info may not tie one assignment to two functions.
  DenseMap<DIAssignID *, DIAssignID *> assignments;
  for (BasicBlock *block : cloneBlocks(to_vector(make_pointer_range(*function)), backup, map))
    for (Instruction &instruction : *block) at::remapAssignID(assignments, instruction);
  return backup;
}

// Discards the backup, first putting it in place of the function's body if `restore`.
void paa_finish_backup(Function *function, Function *backup, bool restore) {
  if (restore) {
    for (BasicBlock &block : *function) block.dropAllReferences();
    while (!function->empty()) function->back().eraseFromParent();
    function->splice(function->end(), backup);
  }
  backup->eraseFromParent();
}

// Withdraws what LLVM had inferred about a function that now holds probes.
void paa_allow_probes(Function *function) {
  for (auto kind : {Attribute::Memory, Attribute::NoSync, Attribute::Speculatable}) function->removeFnAttr(kind);
}

// A weak, hidden function whose body is this machine code. A group would be discarded under an object
// whose hidden symbols were made local, so it is in none.
Function *paa_add_routine(Module *module, const char *name, const uint8_t *code, size_t size) {
  LLVMContext &context = module->getContext();
  auto *routine = Function::Create(FunctionType::get(Type::getVoidTy(context), false), GlobalValue::WeakAnyLinkage, name, module);
  routine->setVisibility(GlobalValue::HiddenVisibility);
  routine->setSection((".text." + routine->getName()).str());
  routine->setPrologueData(ConstantDataArray::get(context, ArrayRef(code, size)));
  for (auto kind : {Attribute::Naked, Attribute::NoInline, Attribute::NoUnwind, Attribute::OptimizeNone}) routine->addFnAttr(kind);
  new UnreachableInst(context, BasicBlock::Create(context, "", routine));
  return routine;
}

// Removes source locations that were kept only for remarks. Real debug info stays.
bool paa_strip_locations(Module *module) { return module->debug_compile_units().empty() && StripDebugInfo(*module); }

// Runs a function before the program's own constructors, and after those of a lower priority.
void paa_add_constructor(Module *module, Function *function, int priority) { appendToGlobalCtors(*module, function, priority); }
}
