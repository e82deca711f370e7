// The compiler turns a short `if` into a selection: it computes both sides for every thread, and
// then picks one. So a `selp` counts as a branch, and the lines that only compute one of its sides
// count for the threads that picked that side. It also moves arithmetic from a line up above the
// `if` that guards the line. Such an instruction says nothing of its line, and is not counted.
#include "code/flow/coverage_points.h"

#include "base/map.h"
#include "base/source_file.h"
#include "base/text.h"
#include "base/vec.h"
#include "code/decode/definitions.h"
#include "finding/coverage_file.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { COUNTERS_IN_CACHE_LINE = 8, BRANCHES_SEARCHED = 64 };

// One side of a selection.
typedef struct SelectedSide {
    u32 counter; // 0 for none
    const Place *place;
} SelectedSide;

typedef struct RegisterReads {
    u32 all;
    u32 for_side; // those that serve only to compute `side`
    SelectedSide side;
} RegisterReads;

typedef struct PointSurvey {
    CoveragePoints found;
    const PtxBody *body;
    const PtxInstruction **definitions;
    SelectedSide *sides; // of each instruction: the only use of its result
    bool *hoisted;       // likewise: whether it was moved above a branch
    FILE *out;
    const char *file; // that the description is at
} PointSurvey;

static bool is_users(const Place *frame) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static Map known; // by the path, which lasts
    if (!frame->file || !frame->line) return false;
    pthread_mutex_lock(&lock);
    bool *answer = map_get(&known, (uintptr_t)frame->file);
    if (!answer) {
        map_put(&known, (uintptr_t)frame->file, answer = xalloc(sizeof *answer));
        *answer = !source_file_is_library(frame->file) && !strchr(frame->file, '\n');
    }
    pthread_mutex_unlock(&lock);
    return *answer;
}

static const Place *outermost_of_user(const Place *place) {
    const Place *found = NULL;
    for (; place; place = place->caller)
        if (is_users(place)) found = place;
    return found;
}

static bool is_selection(const PtxInstruction *instruction) {
    return same_text(instruction->opcode, "selp") && instruction->operand_count == 4 &&
           !instruction->guard;
}

// NULL if it has none that can go both ways.
static const PtxOperand *condition_of(const PointSurvey *survey,
                                      const PtxInstruction *instruction) {
    const PtxOperand *condition =
        is_selection(instruction) ? &instruction->operands[3] : instruction->guard;
    if (!condition || condition->kind != PTX_OPERAND_REG) return NULL;
    const PtxInstruction *definition = survey->definitions[condition->index];
    bool is_constant = definition && same_text(definition->opcode, "mov") &&
                       definition->operands[definition->operand_count - 1].kind == PTX_OPERAND_INT;
    return is_constant ? NULL : condition;
}

static void find_branches(PointSurvey *survey) {
    for (u32 i = 0; i < survey->body->instruction_count; i++) {
        const PtxInstruction *instruction = &survey->body->instructions[i];
        CoveragePoint *point = &survey->found.points[i];
        survey->found.has_lines |= instruction->place->line != 0;
        if (is_users(instruction->place)) point->condition = condition_of(survey, instruction);
        if (!point->condition) continue;
        point->branch = survey->found.counter_count;
        survey->found.counter_count += 2;
    }
}

// With no side, it counts the reads. With one, it counts those that are for that side.
static void note_reads(RegisterReads *reads, const PtxOperand *operand, const SelectedSide *side) {
    if (operand->kind >= PTX_OPERAND_ADDRESS && operand->kind <= PTX_OPERAND_PAIR)
        for (u32 i = 0; i < operand->count; i++) note_reads(reads, &operand->items[i], side);
    if (operand->kind != PTX_OPERAND_REG) return;
    RegisterReads *own = &reads[operand->index];
    if (side && !own->side.counter) own->side = *side;
    own->all += !side;
    own->for_side += side && side->counter == own->side.counter;
}

static bool defines_register(const PointSurvey *survey, const PtxInstruction *instruction) {
    return instruction->operand_count && instruction->operands->kind == PTX_OPERAND_REG &&
           survey->definitions[instruction->operands->index] == instruction;
}

static void find_sides(PointSurvey *survey) {
    const PtxBody *body = survey->body;
    RegisterReads *reads = xalloc((body->register_count + 1) * sizeof *reads);
    for (u32 i = 0; i < body->instruction_count; i++) {
        const PtxInstruction *instruction = &body->instructions[i];
        if (instruction->guard) note_reads(reads, instruction->guard, NULL);
        for (u32 k = defines_register(survey, instruction); k < instruction->operand_count; k++)
            note_reads(reads, &instruction->operands[k], NULL);
    }
    for (u32 i = body->instruction_count; i-- > 0;) {
        const PtxInstruction *instruction = &body->instructions[i];
        const RegisterReads *result =
            defines_register(survey, instruction) ? &reads[instruction->operands->index] : NULL;
        if (result && result->all == result->for_side) survey->sides[i] = result->side;
        u32 branch = is_selection(instruction) ? survey->found.points[i].branch : 0;
        for (u32 k = 1; k < instruction->operand_count; k++) {
            SelectedSide side = branch && k < 3 && !survey->sides[i].counter
                                    ? (SelectedSide){branch + k - 1, instruction->place}
                                    : survey->sides[i];
            if (side.counter) note_reads(reads, &instruction->operands[k], &side);
        }
    }
    free(reads);
}

// Whether the place, or a call that it was inlined by, stands below the other in its function.
static bool is_below(const Place *place, const Place *other) {
    for (; place; place = place->caller)
        if (place->caller == other->caller && place->file == other->file)
            return place->line > other->line;
    return false;
}

static void note_use(u32 *next_use, const PtxOperand *operand, u32 use) {
    if (operand->kind >= PTX_OPERAND_ADDRESS && operand->kind <= PTX_OPERAND_PAIR)
        for (u32 i = 0; i < operand->count; i++) note_use(next_use, &operand->items[i], use);
    if (operand->kind == PTX_OPERAND_REG) next_use[operand->index] = use;
}

static bool skips_ahead(const PtxInstruction *instruction, u32 index) {
    return instruction->guard && instruction->operand_count &&
           instruction->operands->kind == PTX_OPERAND_LABEL && instruction->operands->index > index;
}

// An instruction was moved up if a branch of an earlier line comes before its result is needed.
// What only feeds such an instruction is needed no sooner.
static void find_hoisted(PointSurvey *survey) {
    const PtxBody *body = survey->body;
    u32 *next_use = xalloc((body->register_count + 1) * sizeof *next_use);
    VEC(u32) branches = {0}; // those after the instruction, the nearest last
    for (u32 i = body->instruction_count; i-- > 0;) {
        const PtxInstruction *instruction = &body->instructions[i];
        bool has_result = instruction->operand_count > 1 &&
                          instruction->operands->kind == PTX_OPERAND_REG &&
                          !same_text(instruction->opcode, "atom");
        u32 use = has_result ? next_use[instruction->operands->index] : 0;
        for (size_t back = 1; back <= MIN(branches.count, BRANCHES_SEARCHED); back++) {
            u32 branch = branches.items[branches.count - back];
            if (branch >= use) break;
            survey->hoisted[i] |= is_below(instruction->place, body->instructions[branch].place);
        }
        if (skips_ahead(instruction, i)) VEC_PUSH(&branches, i);
        if (instruction->guard) note_use(next_use, instruction->guard, i);
        for (u32 k = has_result; k < instruction->operand_count; k++)
            note_use(next_use, &instruction->operands[k], survey->hoisted[i] ? use : i);
    }
    VEC_FREE(&branches);
    free(next_use);
}

static void describe(PointSurvey *survey, const char *word, u32 counter, const Place *frame) {
    if (frame->file != survey->file) fprintf(survey->out, "file 0 0 %s\n", frame->file);
    survey->file = frame->file;
    fprintf(survey->out, "%s %u %u", word, counter, frame->line);
}

static void describe_lines(PointSurvey *survey, u32 counter, const Place *place) {
    for (; place; place = place->caller) {
        if (!is_users(place)) continue;
        describe(survey, "line", counter, place);
        fputc('\n', survey->out);
    }
}

static bool on_same_line(const Place *a, const Place *b) {
    return a && a->file == b->file && a->line == b->line && a->caller == b->caller;
}

// A counter serves the instructions after it for as long as the same threads run the same line.
static void find_lines(PointSurvey *survey, const bool *branch_targets) {
    const Place *counted = NULL;
    for (u32 i = 0; i < survey->body->instruction_count; i++) {
        const Place *place = survey->body->instructions[i].place;
        CoveragePoint *point = &survey->found.points[i];
        if (branch_targets[i]) counted = NULL;
        bool is_sure = !survey->body->instructions[i].place_is_guess;
        if (is_sure && survey->sides[i].counter && is_below(place, survey->sides[i].place)) {
            describe_lines(survey, survey->sides[i].counter, place);
        } else if (is_sure && !survey->hoisted[i] && !on_same_line(counted, place) &&
                   outermost_of_user(place)) {
            point->line = survey->found.counter_count++;
            describe_lines(survey, point->line, place);
            counted = place;
        }
        if (!point->branch) continue;
        describe(survey, "branch", point->branch, place);
        fputc('\n', survey->out);
    }
}

CoveragePoints coverage_points_find(const PtxFunction *function, const PtxBody *body) {
    Arena scratch = {0};
    u32 count = body->instruction_count;
    PointSurvey survey = {{xalloc((count + 1) * sizeof(CoveragePoint)), .counter_count = 1},
                          body,
                          find_definitions(function, body, &scratch),
                          .sides = ARENA_NEW(&scratch, SelectedSide, count + 1),
                          .hoisted = ARENA_NEW(&scratch, bool, count + 1)};
    const Place *first = NULL;
    for (u32 i = 0; i < count && !first; i++)
        first = outermost_of_user(body->instructions[i].place);
    find_branches(&survey);
    if (first) {
        size_t size = 0;
        survey.out = open_memstream(&survey.found.description, &size);
        if (!survey.out) out_of_memory();
        describe(&survey, function->is_kernel ? "kernel" : "function", 0, first);
        fprintf(survey.out, " %s\n", function->name);
        find_sides(&survey);
        if (!function->module->debug) find_hoisted(&survey);
        find_lines(&survey, find_branch_targets(body, &scratch));
        fclose(survey.out);
    }
    survey.found.counter_count = (u32)align_up(survey.found.counter_count, COUNTERS_IN_CACHE_LINE);
    arena_free(&scratch);
    return survey.found;
}

void coverage_points_free(CoveragePoints *points) {
    free(points->points);
    free(points->description);
}

void coverage_points_list(const char *text, size_t size) {
    Error error;
    if (!memmem(text, size, ".loc", 4) || !coverage_file_claim(text, size)) return;
    PtxModule *unit = ptx_parse(text, size, &error);
    for (u32 i = 0; unit && i < unit->function_count; i++) {
        const PtxFunction *function = unit->functions[i];
        const PtxBody *body = function->has_body ? ptx_body(function, &error) : NULL;
        if (!body) continue;
        CoveragePoints points = coverage_points_find(function, body);
        if (points.description) coverage_file_describe(points.description);
        coverage_points_free(&points);
    }
    if (unit) ptx_free(unit);
}
