// Writes a recipe out for each chunk of lanes, giving its steps registers.
#include "code/ir/arithmetic.h"
#include "engine/cpu/native/recipe.h"
#include "engine/cpu/native/translator.h"

enum { NO_REGISTER = 0xff, LASTS = MOST_RECIPE_STEPS };

typedef struct Cook {
    Translator *translator;
    Assembler *out;
    Recipe recipe;
    bool gives_words; // and not a predicate
    u32 chunk;
    u32 free;    // a bit for each vector register
    u32 scratch; // those that the current step has loaded something into
    bool failed; // there were too few
    u8 last_use[MOST_RECIPE_STEPS];
    u8 reg[MOST_RECIPE_STEPS];
    Gpr base[MOST_RECIPE_STEPS]; // of a source that is not in the frame
    u8 results[SLOT_VECTORS][2];
    u32 largest; // the register that gathers what is watched
} Cook;

static u32 take_register(Cook *cook) {
    u32 usable = cook->free & ~low_bits(SLOT_VECTORS);
    cook->failed |= !usable;
    cook->free &= ~(usable & -usable);
    return usable ? lowest_bit(usable) : VECTOR_REGISTERS - 1;
}

static void release(Cook *cook, u32 reg) {
    if (reg != NO_REGISTER) cook->free |= 1U << reg;
}

static void move(Cook *cook, u32 to, u32 from) {
    if (to != from) x86_vector(cook->out, V_LOAD, to, 0, x86_register(from), 0);
}

static bool is_frame(const RecipeStep *step) {
    return step->kind == STEP_SOURCE && operand_bank(step->word) == BANK_FRAME;
}

static bool differs_by_lane(const RecipeStep *step) {
    return step->kind == STEP_TABLE || operand_bank(step->word) == BANK_WARP;
}

// Points a scalar register at each table, and each source in a bank other than the frame.
static void load_bases(Cook *cook) {
    static const Gpr spare[] = {RSI, RDI, RDX, R8, R9, R10, R11};
    u32 used = 0;
    for (u32 i = 1; i < cook->recipe.count; i++) {
        const RecipeStep *step = &cook->recipe.steps[i];
        if (step->kind != STEP_TABLE && (step->kind != STEP_SOURCE || is_frame(step))) continue;
        Gpr base = cook->base[i] = spare[used++];
        if (step->kind == STEP_TABLE)
            x86_set_pointer(cook->out, base, step->table);
        else
            x86_scalar(cook->out, X86_LOAD | X86_WIDE, base, bank_pointer(step->word));
        if (cook->translator->form == FORM_LONE && differs_by_lane(step))
            x86_scalar(cook->out, X86_ADD | X86_WIDE, base, x86_register(LANE_REGISTER));
    }
}

static X86Operand memory_of(Cook *cook, StepNumber number) {
    const RecipeStep *step = &cook->recipe.steps[number];
    if (step->kind == STEP_CONSTANT) return x86_constant(cook->out, step->word);
    if (step->kind == STEP_PREDICATE) return predicate_bits(step->word);
    if (is_frame(step)) return frame_chunk(step->word, cook->chunk);
    return x86_memory(cook->base[number],
                      step->word + (differs_by_lane(step) ? cook->chunk * VECTOR_BYTES : 0));
}

// Whether memory holds just one word for all its lanes.
static bool needs_broadcast(const Cook *cook, StepNumber number) {
    RecipeStepKind kind = cook->recipe.steps[number].kind;
    return kind == STEP_PREDICATE || (cook->translator->form == FORM_LONE && kind != STEP_CONSTANT);
}

static void load(Cook *cook, u32 to, StepNumber number) {
    if (cook->reg[number] != NO_REGISTER)
        move(cook, to, cook->reg[number]);
    else
        x86_vector(cook->out, needs_broadcast(cook, number) ? V_BROADCAST : V_LOAD, to, 0,
                   memory_of(cook, number), 0);
}

static u32 in_register(Cook *cook, StepNumber number) {
    if (cook->reg[number] != NO_REGISTER) return cook->reg[number];
    u32 reg = take_register(cook);
    cook->scratch |= 1U << reg;
    load(cook, reg, number);
    return reg;
}

static X86Operand as_operand(Cook *cook, StepNumber number) {
    return cook->reg[number] != NO_REGISTER || needs_broadcast(cook, number)
               ? x86_register(in_register(cook, number))
               : memory_of(cook, number);
}

static void release_scratch(Cook *cook) {
    cook->free |= cook->scratch;
    cook->scratch = 0;
}

static void release_inputs(Cook *cook, u32 number) {
    for (u32 i = 0; i < 3; i++) {
        StepNumber input = cook->recipe.steps[number].in[i];
        if (input && cook->last_use[input] == number) release(cook, cook->reg[input]);
    }
    release_scratch(cook);
}

// The first result goes straight to the register that will hold it, if nothing there is needed.
static u32 register_for(Cook *cook, u32 number) {
    u32 own = 1U << cook->chunk;
    if (!cook->gives_words || number != cook->recipe.results[0] || !(cook->free & own))
        return take_register(cook);
    cook->free &= ~own;
    return cook->chunk;
}

// V_FMA overwrites its addend, and so needs a copy unless that is of no further use.
static u32 register_for_sum(Cook *cook, u32 number) {
    StepNumber addend = cook->recipe.steps[number].in[2];
    if (cook->reg[addend] != NO_REGISTER && cook->last_use[addend] == number)
        return cook->reg[addend];
    u32 sum = register_for(cook, number);
    load(cook, sum, addend);
    return sum;
}

static void write_step(Cook *cook, u32 number) {
    const RecipeStep *step = &cook->recipe.steps[number];
    StepNumber a = step->in[0], b = step->in[1];
    if (step->op & VEX_COMMUTES && cook->reg[a] == NO_REGISTER) a = b, b = step->in[0];
    u32 first = a ? in_register(cook, a) : 0, byte = step->word, result;
    X86Operand second = (step->op & VEX_SHIFTS) == VEX_SHIFTS ? x86_register(in_register(cook, b))
                                                              : as_operand(cook, b);
    if (step->op == V_SELECT) byte = in_register(cook, step->in[2]) << 4;
    if ((step->op & ~VEX_W) == V_FMA) {
        result = register_for_sum(cook, number);
        release_inputs(cook, number);
        cook->free &= ~(1U << result);
    } else {
        release_inputs(cook, number);
        result = register_for(cook, number);
    }
    x86_vector(cook->out, step->op, result, first, second, byte);
    cook->reg[number] = (u8)result;
}

static void gather_watched(Cook *cook) {
    u32 value = in_register(cook, cook->recipe.watched);
    if (cook->translator->form == FORM_MASKED) {
        u32 masked = cook->chunk ? take_register(cook) : cook->largest;
        x86_vector(cook->out, V_NOT_AND, masked, FIRST_IDLE_MASK + cook->chunk, x86_register(value),
                   0);
        if (cook->chunk) release(cook, masked);
        value = masked;
    }
    if (cook->chunk)
        x86_vector(cook->out, V_MAX_UNSIGNED, cook->largest, cook->largest, x86_register(value), 0);
    else
        move(cook, cook->largest, value);
    release_scratch(cook);
}

// Leaves the chunk's first result in the register of that number, and takes another for the second.
static void keep_words(Cook *cook) {
    const StepNumber *results = cook->recipe.results;
    u32 high = results[1] ? cook->reg[results[1]] : NO_REGISTER;
    if (results[1] && (high == NO_REGISTER || high < SLOT_VECTORS))
        load(cook, high = take_register(cook), results[1]);
    load(cook, cook->chunk, results[0]);
    cook->results[cook->chunk][0] = (u8)cook->chunk;
    cook->results[cook->chunk][1] = (u8)high;
}

// Adds the chunk's bits to EAX.
static void keep_truth(Cook *cook) {
    u32 truth = cook->reg[cook->recipe.results[0]];
    if (cook->translator->form == FORM_LONE) {
        x86_vector(cook->out, V_STORE_WORD, truth, 0, x86_register(RAX), 0);
        return;
    }
    x86_vector(cook->out, V_SIGNS, cook->chunk ? RCX : RAX, 0, x86_register(truth), 0);
    if (!cook->chunk) return;
    x86_immediate(cook->out, X86_SHL_NUMBER, x86_register(RCX), (i32)cook->chunk * 8);
    x86_scalar(cook->out, X86_OR, RAX, x86_register(RCX));
}

static void write_chunk(Cook *cook) {
    const Recipe *recipe = &cook->recipe;
    u32 free_before = cook->free;
    cook->free |= 1U << cook->chunk;
    for (u32 i = 1; i < recipe->count; i++) {
        bool held = is_frame(&recipe->steps[i]) && recipe->steps[i].word == cook->translator->held;
        cook->reg[i] = held ? (u8)cook->chunk : NO_REGISTER;
        if (held && cook->last_use[i]) cook->free &= ~(1U << cook->chunk);
    }
    for (u32 i = 1; i < recipe->count; i++)
        if (recipe->steps[i].kind == STEP_OPERATION) write_step(cook, i);
    if (recipe->watched) gather_watched(cook);
    if (cook->gives_words)
        keep_words(cook);
    else
        keep_truth(cook);
    cook->free = free_before;
    if (recipe->results[1]) cook->free &= ~(1U << cook->results[cook->chunk][1]);
}

static void store_chunk(Cook *cook, u32 chunk) {
    LaneForm form = cook->translator->form;
    for (u32 i = 0; cook->gives_words && i < cook->recipe.insn->result_count; i++) {
        X86Operand slot = frame_chunk(cook->recipe.insn->arg[i], chunk);
        u32 value = cook->results[chunk][i];
        if (form == FORM_MASKED)
            x86_vector(cook->out, V_SELECT, value, value, slot, (FIRST_IDLE_MASK + chunk) << 4);
        x86_vector(cook->out, form == FORM_LONE ? V_STORE_WORD : V_STORE, value, 0, slot, 0);
        if (i) release(cook, value);
    }
}

static void write_watch(Cook *cook) {
    u32 largest = cook->largest;
    X86Operand limit = x86_constant(cook->out, cook->recipe.limit);
    x86_vector(cook->out, V_MIN_UNSIGNED, largest, largest, limit, 0);
    x86_vector(cook->out, V_EQUAL, largest, largest, limit, 0);
    x86_vector(cook->out, V_TEST, largest, 0, x86_register(largest), 0);
    x86_jump(cook->out, IF_UNEQUAL, translator_detour(cook->translator, cook->recipe.insn));
}

static void find_last_uses(Cook *cook) {
    const Recipe *recipe = &cook->recipe;
    for (u32 i = 1; i < recipe->count; i++) {
        cook->last_use[i] = 0;
        for (u32 j = 0; j < 3; j++) cook->last_use[recipe->steps[i].in[j]] = (u8)i;
    }
    cook->last_use[recipe->results[0]] = cook->last_use[recipe->results[1]] = LASTS;
    cook->last_use[recipe->watched] = LASTS;
}

// Where something is watched, nothing is stored until all chunks have passed.
static void write_recipe(Cook *cook) {
    Translator *translator = cook->translator;
    const Insn *insn = cook->recipe.insn;
    bool watches = cook->recipe.watched;
    if (cook->gives_words || watches) translator_need_masks(translator);
    load_bases(cook);
    if (watches) cook->largest = take_register(cook);
    for (cook->chunk = 0; cook->chunk < translator_chunks(translator); cook->chunk++) {
        write_chunk(cook);
        if (!watches) store_chunk(cook, cook->chunk);
    }
    if (watches) {
        write_watch(cook);
        for (u32 c = 0; c < translator_chunks(translator); c++) store_chunk(cook, c);
    }
    if (cook->gives_words) {
        translator->held = insn->arg[0];
        return;
    }
    if (insn->mode & MODE_INVERT) x86_immediate(cook->out, X86_XOR_NUMBER, x86_register(RAX), -1);
    translator_set_predicate(translator, insn->arg[0]);
}

bool translate_arithmetic(Translator *translator, const Insn *insn) {
    Cook cook;
    if (!recipe_of(translator->code, insn, &cook.recipe)) return false;
    cook.translator = translator;
    cook.out = &translator->out;
    cook.gives_words = !operand_is_predicate(insn->arg[0]);
    cook.free = low_bits(translator->form == FORM_MASKED ? FIRST_IDLE_MASK : VECTOR_REGISTERS);
    cook.scratch = 0;
    cook.failed = false;
    find_last_uses(&cook);
    size_t bytes = cook.out->bytes.count, jumps = cook.out->jumps.count;
    write_recipe(&cook);
    if (!cook.failed) return true;
    cook.out->bytes.count = bytes;
    cook.out->jumps.count = jumps;
    return false;
}
