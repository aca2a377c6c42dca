// Changes to the shape of a function or module.
#include "host.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/IRBuilder.h>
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

// Copies the blocks of a region, and tells the phis after its exits about the copy.
void cloneWithExits(ArrayRef<BasicBlock *> blocks, ValueToValueMapTy &map) {
  cloneBlocks(blocks, blocks[0]->getParent(), map);
  for (BasicBlock *block : blocks)
    for (BasicBlock *exit : successors(block))
      if (!map.count(exit))
        for (PHINode &phi : exit->phis()) {
          Value *value = phi.getIncomingValueForBlock(block), *copy = map.lookup(value);
          phi.addIncoming(copy ? copy : value, cast<BasicBlock>(map[block]));
        }
}

// Makes the phis of a block's copy forget the edges that only the original has.
void dropMissingEdges(BasicBlock *copy) {
  SmallPtrSet<BasicBlock *, 8> sources(pred_begin(copy), pred_end(copy));
  for (PHINode &phi : copy->phis())
    phi.removeIncomingValueIf([&](unsigned index) { return !sources.contains(phi.getIncomingBlock(index)); });
}

// Gives each of the uses whichever of an instruction and its copy ran last.
void reconnect(Instruction *original, Instruction *copy, ArrayRef<Use *> uses) {
  if (uses.empty()) return;
  SSAUpdater updater;
  updater.Initialize(original->getType(), original->getName());
  updater.AddAvailableValue(original->getParent(), original);
  updater.AddAvailableValue(copy->getParent(), copy);
  for (Use *use : uses) updater.RewriteUse(*use);
}

BasicBlock *blockOf(Use &use) {
  auto *phi = dyn_cast<PHINode>(use.getUser());
  return phi ? phi->getIncomingBlock(use) : cast<Instruction>(use.getUser())->getParent();
}

void addLoopHint(Instruction *latch, StringRef name, Metadata *value) {
  LLVMContext &context = latch->getContext();
  MDNode *hint = MDNode::get(context, {MDString::get(context, name), value});
  MDNode *hints = latch->getMetadata(LLVMContext::MD_loop);
  latch->setMetadata(LLVMContext::MD_loop, makePostTransformationMetadata(context, hints, {}, {hint}));
}

Value *firstValue(IRBuilder<> &builder, Value *value, BasicBlock *preheader, ValueToValueMapTy &known) {
  auto *instruction = dyn_cast<Instruction>(value);
  if (!instruction || instruction->getParent() != preheader->getSingleSuccessor()) return value;
  if (auto *phi = dyn_cast<PHINode>(value)) return phi->getIncomingValueForBlock(preheader);
  if (Value *copy = known.lookup(value)) return copy;
  Instruction *copy = instruction->clone();
  for (Use &operand : copy->operands()) operand = firstValue(builder, operand, preheader, known);
  // What is claimed of it holds only inside the loop.
  copy->dropUnknownNonDebugMetadata();
  return known[value] = builder.Insert(copy);
}

}  // namespace

extern "C" {

// A new block that takes over the edges from `sources` to `target`, or null if there can be none.
BasicBlock *paa_split_edges(BasicBlock *target, BasicBlock **sources, size_t count) {
  return target->isEHPad() ? nullptr : SplitBlockPredecessors(target, {sources, count}, "");
}

// Gives a loop one latch, which takes over the loop's hints.
BasicBlock *paa_join_latches(BasicBlock *header, BasicBlock **latches, size_t count) {
  BasicBlock *joined = paa_split_edges(header, latches, count);
  for (BasicBlock *latch : ArrayRef(latches, joined ? count : 0))
    if (MDNode *hints = latch->getTerminator()->getMetadata(LLVMContext::MD_loop)) {
      joined->getTerminator()->setMetadata(LLVMContext::MD_loop, hints);
      latch->getTerminator()->setMetadata(LLVMContext::MD_loop, nullptr);
    }
  return joined;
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
  addLoopHint(latch, "llvm.loop.align", ConstantAsMetadata::get(ConstantInt::get(Type::getInt32Ty(latch->getContext()), bytes)));
}

// Tells LLVM that no iteration of a loop of one block touches what another writes.
void paa_mark_independent(BasicBlock *body) {
  MDNode *group = MDNode::getDistinct(body->getContext(), {});
  for (Instruction &instruction : *body)
    if (instruction.mayReadOrWriteMemory()) instruction.setMetadata(LLVMContext::MD_access_group, group);
  addLoopHint(body->getTerminator(), "llvm.loop.parallel_accesses", group);
}

// Withdraws the source's request to unroll the loop, which LLVM would warn about once for each copy.
void paa_drop_unroll_pragma(Instruction *latch) {
  MDNode *hints = latch->getMetadata(LLVMContext::MD_loop);
  latch->setMetadata(LLVMContext::MD_loop, makePostTransformationMetadata(latch->getContext(), hints, {"llvm.loop.unroll."}, {}));
}

// Copies a region with one entry, and lets the code after it take values from either copy. Each of
// `values` (instructions or blocks) is replaced by its copy. Nothing branches to the copy yet.
void paa_clone_region(BasicBlock **region, size_t size, Value **values, size_t count) {
  ArrayRef<BasicBlock *> blocks(region, size);
  ValueToValueMapTy map;
  SmallPtrSet<BasicBlock *, 16> inside(blocks.begin(), blocks.end());
  cloneWithExits(blocks, map);
  for (BasicBlock *block : blocks) inside.insert(cast<BasicBlock>(map[block]));
  // An earlier copy may hand over to the original, but not to this one.
  for (BasicBlock *block : blocks) dropMissingEdges(cast<BasicBlock>(map[block]));
  for (BasicBlock *block : blocks)
    for (Instruction &instruction : *block) {
      SmallVector<Use *> escaping;
      for (Use &use : instruction.uses())
        if (!inside.contains(blockOf(use))) escaping.push_back(&use);
      if (!escaping.empty()) reconnect(&instruction, cast<Instruction>(map[&instruction]), escaping);
    }
  for (Value *&value : MutableArrayRef<Value *>(values, count))
    if (Value *copy = map.lookup(value)) value = copy;
}

// Copies a preheader, a header and other blocks of its loop, and replaces each by its copy. Edges from
// elsewhere into those other blocks now lead to their copies.
void paa_clone_side_entered(BasicBlock **region, size_t size) {
  MutableArrayRef<BasicBlock *> blocks(region, size);
  ValueToValueMapTy map;
  SmallVector<Instruction *> originals;
  for (BasicBlock *block : blocks) append_range(originals, make_pointer_range(*block));
  cloneWithExits(blocks, map);
  // Back edges from elsewhere stay with the original header.
  dropMissingEdges(cast<BasicBlock>(map[blocks[1]]));
  for (BasicBlock *block : blocks.drop_front(2))
    for (BasicBlock *from : SmallVector<BasicBlock *>(predecessors(block)))
      if (!map.count(from)) {
        for (PHINode &phi : block->phis()) phi.removeIncomingValue(from, /*DeletePHIIfEmpty=*/false);
        from->getTerminator()->replaceSuccessorWith(block, cast<BasicBlock>(map[block]));
      }
  for (Instruction *original : originals) {
    Instruction *copy = cast<Instruction>(map[original]);
    SmallVector<Use *> distant;
    for (Instruction *definition : {original, copy})
      for (Use &use : definition->uses())
        if (blockOf(use) != definition->getParent()) distant.push_back(&use);
    reconnect(original, copy, distant);
  }
  for (BasicBlock *&block : blocks) block = cast<BasicBlock>(map[block]);
}

// Starts a block at the jump that ends a preheader, with a phi for each of the header's.
BasicBlock *paa_mirror_header(Instruction *jump) {
  BasicBlock *before = jump->getParent(), *mirror = paa_split_block(jump);
  for (PHINode &phi : jump->getSuccessor(0)->phis()) {
    PHINode *first = IRBuilder<>(jump).CreatePHI(phi.getType(), 2);
    first->addIncoming(phi.getIncomingValueForBlock(mirror), before);
    phi.setIncomingValueForBlock(mirror, first);
  }
  return mirror;
}

// Moves the edges from `latch` to `header` over to `target`, whose phis match the header's in order.
void paa_redirect(BasicBlock *latch, BasicBlock *header, BasicBlock *target) {
  Instruction *branch = latch->getTerminator();
  for (unsigned index = 0; index < branch->getNumSuccessors(); index++) {
    if (branch->getSuccessor(index) != header) continue;
    branch->setSuccessor(index, target);
    branch->setMetadata(LLVMContext::MD_loop, nullptr);
    for (auto [old, now] : zip(header->phis(), target->phis()))
      now.addIncoming(old.removeIncomingValue(latch, /*DeletePHIIfEmpty=*/false), latch);
  }
}

// Makes a copy of a loop take its only back edge without asking, until it has run `iterations` times.
// The latch's old branch then either leaves, or goes on in the `original` loop.
void paa_count_run(BasicBlock *latch, BasicBlock *header, BasicBlock *original, Value *iterations) {
  SmallVector<std::pair<unsigned, MDNode *>> marks;
  latch->getTerminator()->getAllMetadataOtherThanDebugLoc(marks);
  BasicBlock *last = latch->splitBasicBlock(latch->getTerminator());
  for (PHINode &phi : header->phis()) phi.addIncoming(phi.getIncomingValueForBlock(last), latch);
  paa_redirect(last, header, original);
  IRBuilder<> builder(latch->getTerminator());
  PHINode *done = IRBuilder<>(header, header->begin()).CreatePHI(iterations->getType(), 2);
  Value *next = builder.CreateNUWAdd(done, builder.getInt64(1));
  Instruction *branch = builder.CreateCondBr(builder.CreateICmpNE(next, iterations), header, last);
  for (auto [kind, mark] : marks)
    if (kind != LLVMContext::MD_prof) branch->setMetadata(kind, mark), last->getTerminator()->setMetadata(kind, nullptr);
  branch->getNextNode()->eraseFromParent();
  for (BasicBlock *from : predecessors(header)) done->addIncoming(from == latch ? next : builder.getInt64(0), from);
}

// Repeats what the header after `preheader` does to compute `value` in its first iteration.
Value *paa_first_value(IRBuilder<> *builder, Value *value, BasicBlock *preheader) {
  ValueToValueMapTy known;
  return firstValue(*builder, value, preheader, known);
}

// A copy of the body that still refers to the function's own arguments and debug info.
Function *paa_back_up(Function *function) {
  Function *backup = Function::Create(function->getFunctionType(), GlobalValue::PrivateLinkage, "", function->getParent());
  ValueToValueMapTy map;
  // Debug info may not tie one assignment to two functions.
  DenseMap<DIAssignID *, DIAssignID *> assignments;
  for (BasicBlock *block : cloneBlocks(to_vector(make_pointer_range(*function)), backup, map))
    for (Instruction &instruction : *block) {
#if LLVM_VERSION_MAJOR >= 19
      at::remapAssignID(assignments, instruction);
#else
      auto renewed = [&](DIAssignID *old) { return assignments.try_emplace(old, DIAssignID::getDistinct(old->getContext())).first->second; };
      if (auto *id = instruction.getMetadata(LLVMContext::MD_DIAssignID))
        instruction.setMetadata(LLVMContext::MD_DIAssignID, renewed(cast<DIAssignID>(id)));
      else if (auto *marker = dyn_cast<DbgAssignIntrinsic>(&instruction))
        marker->setAssignId(renewed(marker->getAssignID()));
#endif
    }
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
  routine->setAlignment(Align(4));
  routine->setPrologueData(ConstantDataArray::get(context, ArrayRef(code, size)));
  for (auto kind : {Attribute::Naked, Attribute::NoInline, Attribute::NoUnwind, Attribute::OptimizeNone}) routine->addFnAttr(kind);
  new UnreachableInst(context, BasicBlock::Create(context, "", routine));
  return routine;
}

// Removes source locations that were kept only for remarks. Real debug info stays.
bool paa_strip_locations(Module *module) { return module->debug_compile_units().empty() && StripDebugInfo(*module); }

// An empty function that runs before the program's own constructors, and after those of a lower priority. It has
// the module's hardening, such as landing pads and signed returns. It runs once, so it is not worth optimising.
Function *paa_add_constructor(Module *module, const char *name, int priority) {
  auto *type = FunctionType::get(Type::getVoidTy(module->getContext()), false);
  auto *constructor = Function::createWithDefaultAttr(type, GlobalValue::InternalLinkage, 0, name, module);
  for (auto kind : {Attribute::NoInline, Attribute::NoUnwind, Attribute::OptimizeNone}) constructor->addFnAttr(kind);
  appendToGlobalCtors(*module, constructor, priority);
  return constructor;
}
}
