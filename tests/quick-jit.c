/* Preloaded, this has lavapipe compile kernels several times as fast, and changes no result.
 *
 * Most of the tests' time is LLVM's choice of instructions. Its fast selector knows calls, and the simplest
 * arithmetic on whole vector registers. Anything else goes to the slow one, which takes ten times as long,
 * and so does the rest of its block. Here each such operation becomes a call of a helper function, so that
 * the slow selector sees each kind only once.
 *
 * A value that fills no register, such as a vector of booleans, is either computed in the helper that uses
 * it, or carried between helpers in 32-bit lanes. The calls make a kernel run two or three times as long, so
 * without GALLIVM_PERF=nopt only gathers and scatters get helpers. */
#define _GNU_SOURCE
#include "quick-jit-llvm.h"

#include <pthread.h>
#include <string.h>

/* A helper costs as much as some dozens of instructions, so a small kernel has them only for its gathers and
 * scatters, which LLVM expands into a branch for every lane. */
enum { LARGE_KERNEL = 200, MOST_HELPERS = 1024, MOST_CONSTANTS = 4096, MOST_ARGUMENTS = 32 };

typedef struct {
  Ref original, replacement;
} Pair;

typedef struct {
  Ref module, context, builder;
  bool is_large;
  bool is_too_wide; /* for registers of 256 bits, which leaves the fast selector nothing to do */
  int n_instructions, n_helpers, n_constants;
  Pair helpers[MOST_HELPERS];     /* the first instruction of each kind, and its function */
  Pair constants[MOST_CONSTANTS]; /* of the current function */
} Kernel;

static bool is_vector(Ref value)
{
  return LLVM(GetTypeKind)(LLVM(TypeOf)(value)) == VECTOR_TYPE;
}

static unsigned count_lanes(Ref value)
{
  return is_vector(value) ? LLVM(GetVectorSize)(LLVM(TypeOf)(value)) : 1;
}

static Ref lane_type(Ref value)
{
  return is_vector(value) ? LLVM(GetElementType)(LLVM(TypeOf)(value)) : LLVM(TypeOf)(value);
}

static unsigned lane_bits(Ref value)
{
  Ref type = lane_type(value);
  switch (LLVM(GetTypeKind)(type)) {
  case INTEGER_TYPE: return LLVM(GetIntTypeWidth)(type);
  case HALF_TYPE: return 16;
  case FLOAT_TYPE: return 32;
  default: return 64;
  }
}

static bool fills_register(Ref value)
{
  unsigned bits = lane_bits(value), all = bits * count_lanes(value);
  int kind = LLVM(GetTypeKind)(lane_type(value));
  if (is_vector(value))
    return (all == 128 || all == 256) && bits != 16 && kind != POINTER_TYPE;
  return bits == 1 || (bits >= 8 && bits <= 64 && kind != HALF_TYPE);
}

static bool is_narrow(Ref value)
{
  return !fills_register(value) && lane_bits(value) < 32 && count_lanes(value) <= 8;
}

static bool calls(Ref instruction, const char *prefix)
{
  size_t length;
  if (LLVM(GetInstructionOpcode)(instruction) != CALL)
    return false;
  const char *name = LLVM(GetValueName2)(LLVM(GetCalledValue)(instruction), &length);
  return strncmp(name, prefix, strlen(prefix)) == 0;
}

/* Whether it may be computed later, and more than once. */
static bool is_pure(Ref instruction)
{
  int opcode = LLVM(GetInstructionOpcode)(instruction);
  return opcode != LOAD && opcode != PHI && opcode != CALL && opcode != ATOMIC_RMW;
}

static bool has_one_use(Ref value)
{
  Ref use = LLVM(GetFirstUse)(value);
  return use && !LLVM(GetNextUse)(use);
}

static Ref integers_like(const Kernel *kernel, Ref value, unsigned bits)
{
  Ref lane = LLVM(IntTypeInContext)(kernel->context, bits);
  return is_vector(value) ? LLVM(VectorType)(lane, count_lanes(value)) : lane;
}

static Ref widen(const Kernel *kernel, Ref value)
{
  Ref bits = LLVM(BuildBitCast)(kernel->builder, value, integers_like(kernel, value, lane_bits(value)), "");
  return LLVM(BuildSExt)(kernel->builder, bits, integers_like(kernel, value, 32), "");
}

static Ref narrow(const Kernel *kernel, Ref wide, Ref like)
{
  Ref bits = LLVM(BuildTrunc)(kernel->builder, wide, integers_like(kernel, like, lane_bits(like)), "");
  return LLVM(BuildBitCast)(kernel->builder, bits, LLVM(TypeOf)(like), "");
}

static Ref widen_phi(const Kernel *kernel, Ref phi)
{
  LLVM(PositionBuilderBefore)(kernel->builder, phi);
  Ref wide = LLVM(BuildPhi)(kernel->builder, integers_like(kernel, phi, 32), "");
  for (unsigned i = 0; i < LLVM(CountIncoming)(phi); i++) {
    Ref from = LLVM(GetIncomingBlock)(phi, i);
    LLVM(PositionBuilderBefore)(kernel->builder, LLVM(GetBasicBlockTerminator)(from));
    LLVM(AddIncoming)(wide, &(Ref){widen(kernel, LLVM(GetOperand)(phi, i))}, &from, 1);
  }
  return wide;
}

/* Its users get it from 32-bit lanes. */
static void carry(const Kernel *kernel, Ref value)
{
  Ref next = LLVM(GetNextInstruction)(value), wide;
  while (LLVM(GetInstructionOpcode)(next) == PHI)
    next = LLVM(GetNextInstruction)(next);
  if (LLVM(GetInstructionOpcode)(value) == PHI) {
    wide = widen_phi(kernel, value);
    LLVM(PositionBuilderBefore)(kernel->builder, next);
  } else {
    Ref copy = LLVM(InstructionClone)(value);
    LLVM(PositionBuilderBefore)(kernel->builder, next);
    LLVM(InsertIntoBuilder)(kernel->builder, copy);
    wide = widen(kernel, copy);
  }
  LLVM(ReplaceAllUsesWith)(value, narrow(kernel, wide, value));
  LLVM(InstructionEraseFromParent)(value);
}

static void carry_if_narrow(Kernel *kernel, Ref value)
{
  /* A helper for a whole chain of sums would seldom be used again. */
  bool joins_user = is_pure(value) && has_one_use(value) && LLVM(GetInstructionOpcode)(value) != FADD;
  if (is_narrow(value) && !joins_user)
    carry(kernel, value);
}

static bool needs_helper(const Kernel *kernel, Ref instruction)
{
  if (!kernel->is_large)
    return calls(instruction, "llvm.masked.") || calls(instruction, "llvm.vector.reduce.fadd.");
  if (!fills_register(instruction) || LLVM(IsATerminatorInst)(instruction))
    return false;
  bool has_vector = is_vector(instruction), all_vectors = has_vector, all_fill = true;
  for (int i = 0; i < LLVM(GetNumOperands)(instruction); i++) {
    Ref operand = LLVM(GetOperand)(instruction, i);
    has_vector |= is_vector(operand);
    all_vectors &= is_vector(operand);
    all_fill &= fills_register(operand);
  }
  int opcode = LLVM(GetInstructionOpcode)(instruction);
  bool is_simple = (opcode >= ADD && opcode <= FMUL) || (opcode >= AND && opcode <= XOR) || opcode == LOAD ||
                   opcode == STORE || (opcode == BIT_CAST && all_vectors);
  if (opcode == PHI || (opcode == CALL && !calls(instruction, "llvm.")))
    return false;
  return opcode == FENCE || !all_fill || (has_vector && !is_simple);
}

/* How a helper comes by an operand. */
typedef enum { ARGUMENT, LITERAL, COMPUTED } Role;

static Role role_of(const Kernel *kernel, Ref operand)
{
  if (LLVM(IsConstant)(operand)) {
    bool is_passed = is_vector(operand) && (fills_register(operand) || !kernel->is_large);
    return is_passed && !LLVM(IsUndef)(operand) ? ARGUMENT : LITERAL;
  }
  if (!kernel->is_large || fills_register(operand) || !LLVM(IsAInstruction)(operand))
    return ARGUMENT;
  /* carry() has put the one user of a narrow load right after it. */
  bool reads = LLVM(GetInstructionOpcode)(operand) == LOAD || calls(operand, "llvm.");
  return is_pure(operand) || (reads && is_narrow(operand)) ? COMPUTED : ARGUMENT;
}

typedef struct {
  unsigned count;
  Ref values[MOST_ARGUMENTS];
} Arguments;

static bool list_arguments(const Kernel *kernel, Ref instruction, Arguments *arguments)
{
  for (int i = 0; i < LLVM(GetNumOperands)(instruction); i++) {
    Ref operand = LLVM(GetOperand)(instruction, i);
    Role role = role_of(kernel, operand);
    if (arguments->count == MOST_ARGUMENTS ||
        (role == COMPUTED && !list_arguments(kernel, operand, arguments)))
      return false;
    if (role == ARGUMENT)
      arguments->values[arguments->count++] = operand;
  }
  return true;
}

static bool are_alike(const Kernel *kernel, Ref a, Ref b)
{
  if (!is_same_operation(a, b))
    return false;
  for (int i = 0; i < LLVM(GetNumOperands)(a); i++) {
    Ref x = LLVM(GetOperand)(a, i), y = LLVM(GetOperand)(b, i);
    Role role = role_of(kernel, x);
    if (role != role_of(kernel, y) || (role == LITERAL && x != y) ||
        (role == COMPUTED && !are_alike(kernel, x, y)))
      return false;
  }
  return true;
}

static Ref copy_into(const Kernel *kernel, Ref helper, Ref instruction, unsigned *n_arguments)
{
  Ref copy = LLVM(InstructionClone)(instruction);
  for (int i = 0; i < LLVM(GetNumOperands)(instruction); i++) {
    Ref operand = LLVM(GetOperand)(instruction, i);
    Role role = role_of(kernel, operand);
    if (role == ARGUMENT)
      LLVM(SetOperand)(copy, i, LLVM(GetParam)(helper, (*n_arguments)++));
    else if (role == COMPUTED)
      LLVM(SetOperand)(copy, i, copy_into(kernel, helper, operand, n_arguments));
  }
  LLVM(InsertIntoBuilder)(kernel->builder, copy);
  return copy;
}

static Ref get_helper(Kernel *kernel, Ref instruction, const Arguments *arguments)
{
  for (int i = 0; i < kernel->n_helpers; i++)
    if (are_alike(kernel, instruction, kernel->helpers[i].original))
      return kernel->helpers[i].replacement;
  Ref types[MOST_ARGUMENTS], result_type = LLVM(TypeOf)(instruction);
  for (unsigned i = 0; i < arguments->count; i++)
    types[i] = LLVM(TypeOf)(arguments->values[i]);
  Ref helper = LLVM(AddFunction)(kernel->module, "helper",
                                 LLVM(FunctionType)(result_type, types, arguments->count, 0));
  LLVM(SetLinkage)(helper, INTERNAL_LINKAGE);
  LLVM(PositionBuilderAtEnd)(kernel->builder, LLVM(AppendBasicBlockInContext)(kernel->context, helper, ""));
  Ref result = copy_into(kernel, helper, instruction, &(unsigned){0});
  if (LLVM(GetTypeKind)(result_type) == VOID_TYPE)
    LLVM(BuildRetVoid)(kernel->builder);
  else
    LLVM(BuildRet)(kernel->builder, result);
  kernel->helpers[kernel->n_helpers++] = (Pair){result, helper};
  return helper;
}

static void call_helper(Kernel *kernel, Ref instruction)
{
  Arguments arguments = {0};
  if (!needs_helper(kernel, instruction) || kernel->n_helpers == MOST_HELPERS ||
      !list_arguments(kernel, instruction, &arguments))
    return;
  Ref helper = get_helper(kernel, instruction, &arguments), type = LLVM(GlobalGetValueType)(helper);
  LLVM(PositionBuilderBefore)(kernel->builder, instruction);
  LLVM(ReplaceAllUsesWith)(
      instruction, LLVM(BuildCall2)(kernel->builder, type, helper, arguments.values, arguments.count, ""));
  LLVM(InstructionEraseFromParent)(instruction);
}

static Ref hoist(Kernel *kernel, Ref function, Ref constant)
{
  for (int i = 0; i < kernel->n_constants; i++)
    if (kernel->constants[i].original == constant)
      return kernel->constants[i].replacement;
  if (kernel->n_constants == MOST_CONSTANTS)
    return constant;
  LLVM(PositionBuilderBefore)(kernel->builder, LLVM(GetFirstInstruction)(LLVM(GetFirstBasicBlock)(function)));
  Ref value = LLVM(BuildFreeze)(kernel->builder, constant, "");
  kernel->constants[kernel->n_constants++] = (Pair){constant, value};
  return value;
}

/* The fast selector can make neither a constant vector nor a function's address. At the very start of the
 * function, they take nothing else with them to the slow one. */
static void hoist_constants(Kernel *kernel, Ref instruction)
{
  Ref function = LLVM(GetBasicBlockParent)(LLVM(GetInstructionParent)(instruction));
  if (!fills_register(instruction) || calls(instruction, "llvm."))
    return;
  for (int i = 0; i < LLVM(GetNumOperands)(instruction); i++) {
    Ref operand = LLVM(GetOperand)(instruction, i);
    if (LLVM(IsAFunction)(operand) || (LLVM(IsConstant)(operand) && role_of(kernel, operand) == ARGUMENT))
      LLVM(SetOperand)(instruction, i, hoist(kernel, function, operand));
  }
}

static void measure(Kernel *kernel, Ref instruction)
{
  kernel->n_instructions++;
  kernel->is_too_wide |= count_lanes(instruction) > 8 && lane_bits(instruction) == 32;
}

/* Up to the function @last, so not the helpers. @visit may erase the instruction that it gets. */
static void visit_all(Kernel *kernel, Ref last, void (*visit)(Kernel *kernel, Ref instruction))
{
  for (Ref function = last; function; function = LLVM(GetPreviousFunction)(function)) {
    kernel->n_constants = 0;
    for (Ref block = LLVM(GetFirstBasicBlock)(function); block; block = LLVM(GetNextBasicBlock)(block))
      for (Ref instruction = LLVM(GetFirstInstruction)(block), next; instruction; instruction = next) {
        next = LLVM(GetNextInstruction)(instruction);
        visit(kernel, instruction);
      }
  }
}

static void find_driver(const void *caller)
{
  Dl_info info;
  if (!driver && dladdr(caller, &info))
    driver = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

/* lavapipe names most values, and LLVM makes each name unique, also when the code is in the cache. */
Ref LLVMContextCreate(void)
{
  find_driver(__builtin_return_address(0));
  Ref context = LLVM(ContextCreate)();
  LLVM(ContextSetDiscardValueNames)(context, true);
  return context;
}

static void choose_scheduler(void)
{
  static const char *const OPTIONS[] = {"quick-jit", "-pre-RA-sched=fast"};
  LLVM(ParseCommandLineOptions)(sizeof OPTIONS / sizeof *OPTIONS, OPTIONS, NULL);
}

Ref LLVMRunPasses(Ref module, const char *passes, Ref machine, Ref options)
{
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  find_driver(__builtin_return_address(0));
  if (!strstr(passes, "mem2reg")) /* The passes for coroutines come first. */
    return LLVM(RunPasses)(module, passes, machine, options);
  bool optimises = strcmp(passes, "mem2reg") != 0; /* which is all that "nopt" leaves */
  if (!optimises) {
    pthread_once(&once, choose_scheduler);
    /* These few cost less than the code that they remove would. */
    passes = "function(sroa,early-cse,simplifycfg,adce)";
  }
  Ref error = LLVM(RunPasses)(module, passes, machine, options);
  if (error)
    return error;
  Ref context = LLVM(GetModuleContext)(module), last = LLVM(GetLastFunction)(module);
  Kernel kernel = {.module = module, .context = context, .builder = LLVM(CreateBuilderInContext)(context)};
  visit_all(&kernel, last, measure);
  kernel.is_large = !optimises && kernel.n_instructions >= LARGE_KERNEL && !kernel.is_too_wide;
  LLVM(SetTargetMachineFastISel)(machine, kernel.is_large);
  if (kernel.is_large)
    visit_all(&kernel, last, carry_if_narrow);
  visit_all(&kernel, last, call_helper);
  if (kernel.is_large)
    visit_all(&kernel, last, hoist_constants);
  LLVM(DisposeBuilder)(kernel.builder);
#ifdef __x86_64__
  /* LLVM uses the instructions that gather only when it tunes for Intel's processors. */
  for (Ref function = LLVM(GetLastFunction)(module); function; function = LLVM(GetPreviousFunction)(function))
    LLVM(AddTargetDependentFunctionAttr)(function, "tune-cpu", "skylake");
#endif
  /* This removes what the helpers now compute. */
  return LLVM(RunPasses)(module, "function(adce)", machine, options);
}
