// Runs LLVM's own PGO passes on counts that live in our store.
#include "ways.h"
#include "weights.h"

#include <llvm/Analysis/CFG.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ProfileSummaryInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/ProfileData/InstrProfWriter.h>
#include <llvm/Support/MD5.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/VirtualFileSystem.h>
#include <llvm/Support/xxhash.h>
#include <llvm/Transforms/Instrumentation/PGOInstrumentation.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/LoopUtils.h>

using namespace llvm;

extern "C" uint64_t paa_branch_name(Function *function);
extern "C" uint64_t paa_name_as_target(Function *function);

namespace {

// Each exit of a loop that counts in registers holds code to add them all up.
constexpr size_t MAX_EXITS = 2, MAX_REGISTERS = 4;
constexpr size_t VALUE_KINDS = 2;
static_assert(IPVK_IndirectCallTarget == 0 && IPVK_MemOPSize == 1);

// `../branches.rs` has the same types.
struct Counted {
  uint64_t name, shape, counters, sites[VALUE_KINDS];
};
struct Record {
  Counted function;
  // The counters, and then for each site how many values it has, and each with its count.
  const uint64_t *words;
};

// Is called for each function once LLVM has given counts to those whose control flow is unchanged.
struct Carrier {
  void *context;
  void (*carry)(void *context, Function *function, bool hasCounts);
};

// A counter whose block was taken out of an edge.
struct Parked {
  Instruction *counter, *branch;
  unsigned successor;
};

bool hasComputedGoto(Function &function) {
  return any_of(function, [](BasicBlock &block) { return isa<IndirectBrInst>(block.getTerminator()); });
}

// Whether a call through a pointer may become a direct call of it. LLVM would inline an `always_inline` function
// even into a caller that may not use its instructions.
bool mayBeCalledDirectly(Function &target) { return !target.hasFnAttribute(Attribute::AlwaysInline); }

// Under `flatten` it is the call that is `always_inline`, whatever its target.
void forgetTargetsOfForcedCalls(Function &function) {
  for (Instruction &instruction : instructions(function))
    if (auto *call = dyn_cast<CallBase>(&instruction); call && call->isIndirectCall() && call->hasFnAttr(Attribute::AlwaysInline))
      call->setMetadata(LLVMContext::MD_prof, nullptr);
}

// Places the counters, and takes back the blocks that were made for them, so that the control flow is
// still the one that earlier counts describe.
SmallVector<Parked> instrument(Host *host, Module &module) {
  DenseSet<BasicBlock *> original;
  for (Function &function : module)
    for (BasicBlock &block : function) original.insert(&block);
  PGOInstrumentationGen().run(module, *host->modules);
  SmallVector<Parked> parked;
  for (Function &function : module) {
    if (hasComputedGoto(function)) continue;
    for (BasicBlock &block : make_early_inc_range(function)) {
      BasicBlock *from = block.getSinglePredecessor(), *to = block.getSingleSuccessor();
      if (original.contains(&block) || !from || !to || !hasNItems(block, 2) || !isa<InstrProfIncrementInst>(block.front())) continue;
      parked.push_back({&block.front(), from->getTerminator(), GetSuccessorNumber(from, &block)});
      block.front().removeFromParent();
      from->getTerminator()->setSuccessor(parked.back().successor, to);
      to->replacePhiUsesWith(&block, from);
      block.eraseFromParent();
    }
  }
  return parked;
}

void unpark(Parked parked) {
  BasicBlock *block = SplitCriticalEdge(parked.branch, parked.successor);
  if (!block) block = parked.branch->getSuccessor(parked.successor);
  parked.counter->insertInto(block, block->getFirstInsertionPt());
}

// An indexed profile under this module's names.
std::unique_ptr<MemoryBuffer> writeProfile(Module &module, ArrayRef<Record> records, Levels levels, bool isInstrumented) {
  DenseMap<uint64_t, Function *> functions;
  for (Function &function : module) functions[paa_branch_name(&function)] = &function;
  InstrProfWriter writer;
  auto ignore = [](Error error) { consumeError(std::move(error)); };
  ignore(writer.mergeProfileKind(InstrProfKind::IRInstrumentation));
  for (auto [counted, words] : records) {
    ArrayRef<uint64_t> counters(words, counted.counters);
    Function *function = functions.lookup(counted.name);
    // Instrumenting has reshaped a function with a computed `goto`.
    if (!function || function->isDeclaration() || (isInstrumented && hasComputedGoto(*function))) continue;
    std::string name = getIRPGOFuncName(*function);
    NamedInstrProfRecord record(name, counted.shape, counters.vec());
    const uint64_t *next = counters.end();
    for (uint32_t kind = 0; kind < VALUE_KINDS; kind++)
      for (uint32_t site = 0; site < counted.sites[kind]; site++) {
        SmallVector<InstrProfValueData> values;
        for (uint64_t left = *next++; left--; next += 2) {
          Function *target = kind == IPVK_IndirectCallTarget ? functions.lookup(next[0]) : nullptr;
          uint64_t count = kind == IPVK_IndirectCallTarget ? levels.rescale(next[1]) : next[1];
          values.push_back({target ? paa_name_as_target(target) : next[0], count});
        }
#if LLVM_VERSION_MAJOR >= 19
        record.addValueData(kind, site, values, nullptr);
#else
        record.addValueData(kind, site, values.data(), values.size(), nullptr);
#endif
      }
    writer.addRecord(std::move(record), ignore);
  }
  return writer.writeBuffer();
}

void annotate(Host *host, Module &module, ArrayRef<Record> records, Levels levels, Carrier carrier, bool isInstrumented) {
  // Invalidating the module drops the link that keeps its functions' analyses up to date, and this restores it.
  auto functionAnalyses = [&]() -> auto & { return host->modules->getResult<FunctionAnalysisManagerModuleProxy>(module).getManager(); };
  auto files = makeIntrusiveRefCnt<vfs::InMemoryFileSystem>();
  files->addFile("/counts", 0, writeProfile(module, records, levels, isInstrumented));
  // LLVM keeps to the first summary that it sees, though reading the file puts another in the module.
  setCommonSummary(module, levels);
  host->modules->getResult<ProfileSummaryAnalysis>(module).refresh();
  host->modules->invalidate(module, PreservedAnalyses::none());
  for (Function &function : module)
    if (!function.isDeclaration()) markUnlikelyCalls(function, functionAnalyses());
  PGOInstrumentationUse("/counts", "", false, files).run(module, *host->modules);
  for (Function &function : module)
    if (!function.isDeclaration()) carrier.carry(carrier.context, &function, function.hasProfileData());
  for_each(module, forgetTargetsOfForcedCalls);
  setCommonSummary(module, levels);
  host->modules->invalidate(module, PreservedAnalyses::none());
  for (Function &function : module)
    if (function.hasProfileData()) rescaleAndKeepWarm(function, levels, functionAnalyses());
  adviseInlining(*host->modules);
}

// Whether nothing but a fault can stop the loop. A count in a register is lost if the program is killed, and
// would lie in the frame of a suspended coroutine, which may be gone before the exit adds it up.
bool endsByItself(Loop *loop) {
  auto mayWait = [](Instruction &own) {
    bool returns = isa<InstrProfIncrementInst>(own) || (isa<IntrinsicInst>(own) && own.willReturn());
    return own.isVolatile() || own.isAtomic() || (isa<CallBase>(own) && !returns);
  };
  return loop->isInnermost() && none_of(loop->blocks(), [&](BasicBlock *block) { return any_of(*block, mayWait); });
}

// A type beside `char`, which none of the program's accesses can meet. A counter without one would keep the program's
// values in memory, where LLVM then reorders accesses by their types that it never reorders for clang.
MDNode *findCounterType(Module &module) {
  for (Function &function : module)
    for (Instruction &instruction : instructions(function)) {
      MDNode *tag = instruction.getMetadata(LLVMContext::MD_tbaa);
      if (!tag) continue;
      auto *root = cast<MDNode>(tag->getOperand(1));
      // Clang's experimental format starts each type with its parent.
      if (!isa<MDString>(root->getOperand(0))) return nullptr;
      while (root->getNumOperands() > 1) root = cast<MDNode>(root->getOperand(1));
      MDBuilder types(module.getContext());
      MDNode *own = types.createTBAAScalarTypeNode("paa counter", root);
      return types.createTBAAStructTagNode(own, own, 0);
    }
  return nullptr;
}

MDNode *counterType(Host *host, Module &module) {
  if (!host->counterType) host->counterType = findCounterType(module);
  return *host->counterType;
}

void add(IRBuilder<> &builder, Value *address, Value *amount, MDNode *type) {
  LoadInst *old = builder.CreateLoad(builder.getInt64Ty(), address);
  old->setMetadata(LLVMContext::MD_tbaa, type);
  builder.CreateStore(builder.CreateAdd(old, amount), address)->setMetadata(LLVMContext::MD_tbaa, type);
}

void lowerCounters(Function &function, ArrayRef<InstrProfIncrementInst *> counters, Constant *words, MDNode *type) {
  DominatorTree dominators(function);
  LoopInfo loops(dominators);
  DenseMap<Loop *, size_t> countersIn;
  for (InstrProfIncrementInst *counter : counters) countersIn[loops.getLoopFor(counter->getParent())]++;
  DenseSet<Loop *> inRegisters;
  for (Loop *loop : loops.getLoopsInPreorder()) {
    SmallVector<BasicBlock *> exits;
    loop->getUniqueExitBlocks(exits);
    if (exits.empty() || exits.size() > MAX_EXITS || countersIn[loop] * exits.size() > MAX_REGISTERS || !endsByItself(loop)) continue;
    formDedicatedExitBlocks(loop, &dominators, &loops, nullptr, false);
    if (loop->hasDedicatedExits() && (loop->getLoopPreheader() || InsertPreheaderForLoop(loop, &dominators, &loops, nullptr, false)))
      inRegisters.insert(loop);
  }
  for (InstrProfIncrementInst *counter : counters) {
    IRBuilder<> builder(&*function.getEntryBlock().begin());
    Value *address = builder.CreateConstGEP1_64(builder.getInt64Ty(), words, counter->getIndex()->getZExtValue());
    if (Loop *loop = loops.getLoopFor(counter->getParent()); inRegisters.contains(loop)) {
      Value *variable = builder.CreateAlloca(builder.getInt64Ty());
      builder.SetInsertPoint(loop->getLoopPreheader()->getTerminator());
      builder.CreateStore(builder.getInt64(0), variable);
      SmallVector<BasicBlock *> exits;
      loop->getUniqueExitBlocks(exits);
      for (BasicBlock *exit : exits) {
        builder.SetInsertPoint(exit, exit->getFirstInsertionPt());
        add(builder, address, builder.CreateLoad(builder.getInt64Ty(), variable), type);
      }
      address = variable;
    }
    builder.SetInsertPoint(counter);
    add(builder, address, counter->getStep(), type);
  }
}

// Lets `runtime/targets.c` tell which function a pointer leads to. It is the label that LLVM aligns, so
// the label is padded until the entry is aligned too.
void label(Function &function, uint64_t name) {
  bool hasOwnLayout = function.hasPrefixData() || function.hasPrologueData() || function.hasSection() || function.hasFnAttribute("patchable-function-entry");
  if (hasOwnLayout || (function.hasLocalLinkage() && !function.hasAddressTaken())) return;
  // A caller in another file cannot see the attributes, and LTO would promote its call.
  if (!mayBeCalledDirectly(function)) return;
  Align alignment = std::max(function.getAlign().valueOrOne(), Align(16));
  std::vector<uint64_t> words(alignment.value() / sizeof name);
  words.back() = name;
  function.setPrefixData(ConstantDataArray::get(function.getContext(), words));
  function.setAlignment(alignment);
}

Constant *imageStart(Module &module) {
  if (auto *declared = module.getNamedValue("__ehdr_start")) return declared;
  auto *start = new GlobalVariable(module, Type::getInt8Ty(module.getContext()), true, GlobalValue::ExternalWeakLinkage, nullptr, "__ehdr_start");
  start->setVisibility(GlobalValue::HiddenVisibility);
  return start;
}

}  // namespace

extern "C" {

// Unlike LLVM's own name, it holds no folder.
uint64_t paa_branch_name(Function *function) {
  StringRef name = GlobalValue::dropLLVMManglingEscape(function->getName());
  if (!function->hasLocalLinkage() && name != "main") return MD5Hash(name);
  return MD5Hash((sys::path::filename(function->getParent()->getSourceFileName()) + ";" + name).str());
}

uint64_t paa_link_name(Function *function) { return MD5Hash(getIRPGOFuncName(*function)); }

// If it may not be called directly, its calls still count towards a site's total, under a hash that names no function.
uint64_t paa_name_as_target(Function *function) { return mayBeCalledDirectly(*function) ? paa_link_name(function) : ~paa_link_name(function); }

uint64_t paa_rescale(Levels levels, uint64_t count) { return levels.rescale(count); }

// Leaves out what debug info adds, and constants that are only passed or stored, such as `__LINE__`.
uint64_t paa_hash_body(Function *function) {
  SmallVector<uint64_t, 256> words;
  for (Instruction &instruction : instructions(function)) {
    if (instruction.isDebugOrPseudoInst()) continue;
    words.append({instruction.getOpcode(), instruction.getType()->getScalarSizeInBits()});
    if (auto *compare = dyn_cast<CmpInst>(&instruction)) words.push_back(compare->getPredicate());
    if (auto *call = dyn_cast<CallBase>(&instruction); call && call->getCalledFunction()) words.push_back(xxh3_64bits(call->getCalledFunction()->getName()));
    if (!isa<BinaryOperator, CmpInst, GetElementPtrInst>(instruction)) continue;
    for (Value *operand : instruction.operands())
      if (auto *constant = dyn_cast<ConstantInt>(operand)) words.push_back(constant->getLimitedValue());
  }
  return xxh3_64bits({reinterpret_cast<const uint8_t *>(words.data()), words.size_in_bytes()});
}

// Places LLVM's counters if `counts`, and annotates the module with the records. An edit gives no warning.
void paa_profile_branches(Host *host, Module *module, bool counts, const Record *records, size_t count, Levels levels, Carrier carrier) {
  Silence silence(module->getContext());
  for (Function &function : *module) noteWays(function, host->analyses);
  SmallVector<Parked> parked = counts ? instrument(host, *module) : SmallVector<Parked>();
  if (count) annotate(host, *module, {records, count}, levels, carrier, counts);
  for_each(parked, unpark);
  host->modules->invalidate(*module, PreservedAnalyses::none());
}

// Makes a function's counters count in the words that `allocate` gives, or removes them if it gives null.
// A value goes to the routine of its kind, with a site of `siteWords` words.
void paa_lower_counters(Host *host, Function *function, Function **routines, uint64_t siteWords, void *context,
                        Constant *(*allocate)(void *, const Counted *)) {
  SmallVector<InstrProfIncrementInst *> counters;
  SmallVector<InstrProfValueProfileInst *> values;
  SmallVector<Instruction *> all;
  Counted counted{paa_branch_name(function), 0, 0, {}};
  // Even if this module never calls them. LTO keeps any one module's copy, and takes a call that disagrees with it for unreachable.
  for (Function *routine : ArrayRef(routines, VALUE_KINDS)) routine->setCallingConv(CallingConv::PreserveMost);
  for (Instruction &instruction : instructions(function)) {
    if (auto *counter = dyn_cast<InstrProfIncrementInst>(&instruction)) {
      counted.shape = counter->getHash()->getZExtValue();
      counted.counters = counter->getNumCounters()->getZExtValue();
      all.push_back(counters.emplace_back(counter));
    } else if (auto *value = dyn_cast<InstrProfValueProfileInst>(&instruction)) {
      all.push_back(value);
      if (uint64_t kind = value->getValueKind()->getZExtValue(); kind < VALUE_KINDS) counted.sites[kind]++, values.push_back(value);
    }
  }
  // A C `inline` function may have no definition to link with, and counters could keep it from being inlined.
  // Unless it is optimised for size, the early inliner has had the same limit as the later one.
  bool mustStaySmall = function->hasAvailableExternallyLinkage() && function->hasOptSize();
  if (Constant *words = counters.empty() || mustStaySmall ? nullptr : allocate(context, &counted)) {
    lowerCounters(*function, counters, words, counterType(host, *function->getParent()));
    // Counters keep alive a loop that clang deletes, and LLVM may then read in it through a reference that dangles.
    withdrawExtents(*function);
    label(*function, counted.name);
    for (InstrProfValueProfileInst *value : values) {
      IRBuilder<> builder(value);
      uint64_t kind = value->getValueKind()->getZExtValue(), site = kind * counted.sites[0] + value->getIndex()->getZExtValue();
      SmallVector<Value *> arguments{value->getTargetValue(), builder.CreateConstGEP1_64(builder.getInt64Ty(), words, counted.counters + site * siteWords)};
      if (kind == IPVK_IndirectCallTarget) arguments.push_back(imageStart(*function->getParent()));
      auto types = to_vector(map_range(arguments, [](Value *own) { return own->getType(); }));
      CallInst *call = builder.CreateCall(FunctionType::get(builder.getVoidTy(), types, false), routines[kind], arguments);
      call->setCallingConv(CallingConv::PreserveMost);
      call->setOnlyAccessesArgMemory();
      for (auto promise : {Attribute::NoUnwind, Attribute::WillReturn, Attribute::NoSync, Attribute::NoFree}) call->addFnAttr(promise);
      call->addFnAttr(Attribute::get(call->getContext(), COUNTING_CALL));
    }
  }
  for (Instruction *each : all) each->eraseFromParent();
}

// Removes what only LLVM's own runtime would read.
void paa_finish_counters(Host *host, Module *module) {
  for (GlobalVariable &variable : make_early_inc_range(module->globals())) {
    if (!variable.getName().starts_with(getInstrProfNameVarPrefix()) && variable.getName() != "__llvm_profile_raw_version") continue;
    variable.removeDeadConstantUsers();
    if (variable.use_empty() && !variable.isDeclaration()) variable.eraseFromParent();
  }
  host->modules->invalidate(*module, PreservedAnalyses::none());
}
}
