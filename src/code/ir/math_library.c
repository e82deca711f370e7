// The math library does not compute log(0) or pow(-1, 0.5): it tests the argument, and picks a
// constant. A program's own constants are no fault, so these must be told from them. Under -G each
// function is called by its name. Otherwise it is inlined, and is known by the constants around.
#include "base/text.h"
#include "code/ir/arithmetic.h"
#include "code/ir/builder.h"

#include <math.h>
#include <string.h>

enum { SHORT_TAIL = 12 }; // instructions between the last steps of one function

static const PtxInstruction *definition_of(const Lower *lower, const PtxOperand *operand,
                                           Opcode opcode, u32 operand_count) {
    const PtxInstruction *definition =
        operand->kind == PTX_OPERAND_REG ? lower->definitions[operand->index] : NULL;
    return definition && decode(definition)->opcode == opcode &&
                   definition->operand_count >= operand_count && definition->type_count
               ? definition
               : NULL;
}

// Whether an operand is that number, as a literal or in a register. Any NaN stands for the
// library's.
static bool is_number(const Lower *lower, const PtxOperand *operand, double number) {
    const PtxInstruction *move = definition_of(lower, operand, OPCODE_MOV, 2);
    if (move) operand = &move->operands[1];
    float narrow = (float)number;
    u64 bits = 0;
    if (operand->kind == PTX_OPERAND_F32) {
        memcpy(&bits, &narrow, sizeof narrow);
        return operand->value == (isnan(number) ? 0x7fffffff : bits);
    }
    memcpy(&bits, &number, sizeof number);
    return operand->kind == PTX_OPERAND_F64 &&
           operand->value == (isnan(number) ? 0xfff8000000000000 : bits);
}

static bool compares_with(const Lower *lower, const PtxInstruction *instruction, double number) {
    return decode(instruction)->opcode == OPCODE_SETP && instruction->operand_count == 3 &&
           is_number(lower, &instruction->operands[2], number);
}

// x * inf + inf, which is how the logarithms make a NaN of a negative x.
static bool is_in_logarithm(const Lower *lower, const PtxInstruction *instruction) {
    return decode(instruction)->opcode == OPCODE_FMA && instruction->operand_count == 4 &&
           instruction->type_count && is_number(lower, &instruction->operands[2], INFINITY) &&
           is_number(lower, &instruction->operands[3], INFINITY);
}

// powf compares its result's exponent with 152.
static bool is_in_powf(const Lower *lower, const PtxInstruction *instruction) {
    return compares_with(lower, instruction, 152);
}

static bool calls_pow(const Lower *lower, const PtxInstruction *instruction) {
    (void)lower;
    const PtxOperand *callee = instruction->operand_count > 1 ? &instruction->operands[1] : NULL;
    return callee && callee->kind == PTX_OPERAND_FUNCTION &&
           !strcmp(callee->function->name, "__internal_accurate_pow");
}

// pow asks whether the exponent is a whole number.
static bool tests_wholeness(const Lower *lower, const PtxInstruction *instruction) {
    return decode(instruction)->opcode == OPCODE_SETP && instruction->operand_count == 3 &&
           definition_of(lower, &instruction->operands[1], OPCODE_CVT, 2);
}

// The nearest such instruction among so many before the one that is being lowered, or NULL.
static const PtxInstruction *find_before(const Lower *lower, u32 most_steps,
                                         bool (*fits)(const Lower *, const PtxInstruction *)) {
    for (const PtxInstruction *at = lower->instruction;
         most_steps-- && at > lower->body->instructions;)
        if (fits(lower, --at)) return at;
    return NULL;
}

static bool is_negative_power(const Lower *lower, const PtxOperand *value, PtxType type) {
    enum { POWF_TAIL = 100 };
    if (!is_number(lower, value, NAN)) return false;
    if (type == PTX_F32) return find_before(lower, POWF_TAIL, is_in_powf);
    return find_before(lower, SHORT_TAIL, tests_wholeness) &&
           find_before(lower, UINT32_MAX, calls_pow);
}

// A program may pick -inf for 0 itself, just after a logarithm. But the library tests the scaled
// argument that it has just used, or else the top word of a double.
static bool is_logarithm_of_zero(const Lower *lower, const PtxInstruction *test) {
    const PtxInstruction *product = find_before(lower, SHORT_TAIL, is_in_logarithm);
    if (!product || !compares_with(lower, test, 0)) return false;
    return product->types[0] == PTX_F64 ? test->types[0] == PTX_F32
                                        : product->operands[1].index == test->operands[1].index;
}

static const MathCall *call_of_select(const Lower *lower, const PtxInstruction *test) {
    static const MathCall logarithm = {"log", MATH_ARGUMENTS},
                          exponential = {"exp", MATH_ARGUMENTS},
                          large_power = {"pow", MATH_POWER_OF_TWO};
    const PtxOperand *yes = &lower->instruction->operands[1], *no = yes + 1;
    const PtxInstruction *sum = definition_of(lower, no, OPCODE_ADD, 3),
                         *limit = definition_of(lower, yes, OPCODE_SELP, 4);
    if (is_number(lower, yes, -INFINITY) && is_logarithm_of_zero(lower, test)) return &logarithm;
    if (sum && is_number(lower, &sum->operands[2], INFINITY) && is_number(lower, yes, 0) &&
        compares_with(lower, test, 0))
        return &exponential;
    if (limit && is_number(lower, &limit->operands[2], INFINITY) && compares_with(lower, test, 152))
        return &large_power;
    return NULL;
}

static Operand top_word(Value value, PtxType type) { return type == PTX_F64 ? value.hi : value.lo; }

static void mark_chosen_constant(Lower *lower, PtxType type) {
    static const MathCall negative_power = {"pow", MATH_NEGATIVE_BASE};
    const PtxOperand *operands = lower->instruction->operands;
    const PtxInstruction *test = NULL;
    if (lower->instruction->operand_count == 4 &&
        !(test = definition_of(lower, &operands[3], OPCODE_SETP, 3)))
        return;
    const MathCall *call = test ? call_of_select(lower, test) : NULL;
    if (!call && (is_negative_power(lower, &operands[1], type) ||
                  (test && is_negative_power(lower, &operands[2], type))))
        call = &negative_power;
    if (!call) return;
    PtxType from = test && ptx_type_is_float(test->types[0]) ? test->types[0] : PTX_NO_TYPE;
    Value argument =
        from ? lower_source(lower, &test->operands[1], from) : (Value){lower_constant(lower, 0), 0};
    Operand result = top_word(lower_target(lower, operands, type), type);
    Insn *insn = from == PTX_F64
                     ? EMIT(lower, OP_MATH_RESULT, 1, result, result, argument.lo, argument.hi)
                     : EMIT(lower, OP_MATH_RESULT, 1, result, result, argument.lo);
    insn->mode = mode_converting(type, from ? from : PTX_F32);
    insn->detail = call;
}

// Finds the operation that an instruction has just become, and says that it is a step of expf.
static void mark_step(Lower *lower, const PtxInstruction *step) {
    enum { FARTHEST = 64 };
    static const MathCall inner = {"exp", MATH_INNER_STEP};
    Operand result = lower_target(lower, step->operands, PTX_F32).lo;
    for (size_t i = lower->insns.count;
         i-- > lower->insns.count - MIN(lower->insns.count, FARTHEST);) {
        Insn *insn = &lower->insns.items[i];
        if ((insn->op == OP_FMA_F32 || insn->op == OP_MUL_F32) && insn->arg[0] == result)
            insn->detail = &inner;
    }
}

// What defines a value, if that multiplies a register that is assigned once by `factor`; else NULL.
static const PtxInstruction *scaling(const Lower *lower, const PtxOperand *value, Opcode opcode,
                                     double factor) {
    const PtxInstruction *step = definition_of(lower, value, opcode, opcode == OPCODE_FMA ? 4 : 3);
    return step && is_number(lower, &step->operands[2], factor) &&
                   step->operands[1].kind == PTX_OPERAND_REG &&
                   lower->definitions[step->operands[1].index]
               ? step
               : NULL;
}

// __expf(x) takes 2 to the power x * log2(e), and expf does so with log2(e) in two parts. The ex2
// is given x as a spare source, and is judged by that. So a finding shows what the program passed,
// and a mask of -FLT_MAX, which overflows on the way, costs nothing.
static void mark_exponential(Lower *lower) {
    static const MathCall exponential = {"exp", MATH_ARGUMENTS};
    const double high = 0x1.715476p0, low = 0x1.4ae0cp-26;
    const PtxOperand *power = &lower->instruction->operands[1];
    const PtxInstruction *last = scaling(lower, power, OPCODE_FMA, low);
    const PtxInstruction *first = last ? scaling(lower, &last->operands[3], OPCODE_FMA, high)
                                       : scaling(lower, power, OPCODE_MUL, high);
    if (!first) return;
    Insn plain = lower->insns.items[--lower->insns.count];
    Operand x = lower_source(lower, &first->operands[1], PTX_F32).lo;
    Insn *insn = EMIT(lower, OP_EX2, 1, plain.arg[0], plain.arg[1], x);
    insn->mode = plain.mode;
    insn->detail = &exponential;
    mark_step(lower, first);
    if (last) mark_step(lower, last);
}

void math_mark_inlined(Lower *lower) {
    const PtxInstruction *instruction = lower->instruction;
    PtxType type = instruction->type_count ? instruction->types[0] : PTX_NO_TYPE;
    if (lower->refusal || lower->function->module->debug || instruction->operand_count < 2 ||
        instruction->operands->kind != PTX_OPERAND_REG)
        return;
    if (lower_is(lower, OPCODE_EX2) && type == PTX_F32) mark_exponential(lower);
    // Newer compilers move and select floats as plain bits.
    if (type == PTX_B32 || type == PTX_B64) type = type == PTX_B32 ? PTX_F32 : PTX_F64;
    if ((lower_is(lower, OPCODE_MOV) || lower_is(lower, OPCODE_SELP)) &&
        (type == PTX_F32 || type == PTX_F64))
        mark_chosen_constant(lower, type);
}

// The name without its f, if it is a math function that may give a NaN or an infinity; else NULL.
static const char *math_name(const char *callee, bool is_double) {
    static const char *const names[] = {
        "acos",  "acosh", "asin",      "atanh", "cos",   "cosh",   "erfcinv", "erfinv", "exp",
        "exp10", "exp2",  "expm1",     "fmod",  "hypot", "lgamma", "log",     "log10",  "log1p",
        "log2",  "pow",   "remainder", "rsqrt", "sin",   "sinh",   "sqrt",    "tan",    "tgamma"};
    for (u32 i = 0; i < COUNT_OF(names); i++)
        if (starts_with(callee, names[i]) &&
            !strcmp(callee + strlen(names[i]), is_double ? "" : "f"))
            return names[i];
    return NULL;
}

void math_mark_call(Lower *lower, const PtxFunction *callee) {
    Insn call = VEC_LAST(&lower->insns);
    u32 words = call.result_count;
    if (!callee->module->debug || !words || words > 2 ||
        (call.source_count != words && call.source_count != 2 * words))
        return;
    // For older cards, this conversion too picks a constant for a NaN.
    bool narrows = words == 1 && strstr(callee->name, "__float2bfloat16") &&
                   !strstr(callee->name, "bfloat162");
    const char *name = narrows ? "__float2bfloat16" : math_name(callee->name, words == 2);
    if (!name) return;
    Operand args[6] = {call.arg[words - 1], call.arg[words - 1]};
    memcpy(args + 2, insn_sources(&call), call.source_count * sizeof(Operand));
    PtxType type = words == 1 ? PTX_F32 : PTX_F64;
    Insn *insn = lower_emit(lower, OP_MATH_RESULT, 1, 1U + call.source_count, args);
    insn->mode = mode_converting(narrows ? PTX_BF16 : type, type);
    insn->detail = arena_copy(lower_arena(lower), &(MathCall){name, MATH_CALLED}, sizeof(MathCall));
}
