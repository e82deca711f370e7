#include "engine/cpu/operations/tmem/descriptors.h"

#include "check/words.h"
#include "engine/cpu/schedule/warp.h"

static u32 field(u32 word, u32 first, u32 count) { return word >> first & low_bits(count); }

static bool refuse_form(const TmemJob *job, Phrase fault, const char *help) {
    tmem_trap(job, FINDING_API_ERROR,
              phrase("the instruction descriptor of a tcgen05.mma, 0x%08x, %s",
                     tmem_source(job, SOURCE_INSTRUCTION), fault.text)
                  .text,
              help);
    return false;
}

static bool read_types(const TmemJob *job, u32 word, ProductForm *form) {
    static const PtxType factors[][8] = {
        [KIND_F16] = {PTX_F16, PTX_BF16},
        [KIND_TF32] = {[2] = PTX_TF32},
        [KIND_I8] = {PTX_U8, PTX_S8},
        [KIND_F8F6F4] = {PTX_E4M3, PTX_E5M2, [3] = PTX_E2M3, PTX_E3M2, PTX_E2M1},
        [KIND_MXF8F6F4] = {PTX_E4M3, PTX_E5M2, [3] = PTX_E2M3, PTX_E3M2, PTX_E2M1},
        [KIND_MXF4] = {[1] = PTX_E2M1},
        [KIND_MXF4NVF4] = {[1] = PTX_E2M1}};
    static const PtxType sums[][4] = {[KIND_F16] = {PTX_F16, PTX_F32},
                                      [KIND_TF32] = {[1] = PTX_F32},
                                      [KIND_I8] = {[2] = PTX_S32},
                                      [KIND_F8F6F4] = {PTX_F16, PTX_F32}};
    const TmemOp *op = job->op;
    for (u32 side = 0; side < 2; side++) {
        u32 code = field(word, 7 + 3 * side, 3);
        if (!(form->types[side] = factors[op->kind][code]))
            return refuse_form(
                job, phrase("gives %c type %u, which its .kind lacks", 'A' + side, code),
                "bits 7 to 9 give the type of A, and bits 10 to 12 that of B. For kind::f16, 0 is "
                "f16 and 1 bf16; for tf32, 2; for i8, 0 is unsigned and 1 signed; for mxf4, 1; "
                "else 0 is e4m3, 1 e5m2, 3 e2m3, 4 e3m2 and 5 e2m1");
    }
    form->sum_type = op->scale_count ? PTX_F32 : sums[op->kind][field(word, 4, 2)];
    bool has_bfloat = form->types[0] == PTX_BF16 || form->types[1] == PTX_BF16;
    if (!form->sum_type || (has_bfloat && form->sum_type != PTX_F32))
        return refuse_form(job,
                           phrase("gives D type %u, which does not go with factors of %s",
                                  field(word, 4, 2), ptx_type_name(form->types[0])),
                           "bits 4 and 5 give the type of D: 1 for f32, 2 for the s32 of "
                           "kind::i8, or 0 for f16, which bf16 and tf32 cannot have");
    return true;
}

// PTX ISA, "Various combinations of .kind and shapes".
static bool read_shape(const TmemJob *job, u32 word, ProductForm *form) {
    const TmemOp *op = job->op;
    u32 m = form->m = field(word, 24, 5) * 16, n = form->n = field(word, 17, 6) * 8;
    u32 rows = m >> op->pair, step = 8U << op->pair;
    u32 least_rows = op->weight_stationary ? 32
                     : op->shifts_a || (op->scale_count && (!op->pair || op->sparse))
                         ? 128 >> (op->shifts_a && op->pair)
                         : 64;
    if ((op->kind == KIND_I8 && (op->pair || n > 32)) || (form->bits == 8 && form->transposed[1]))
        step *= 2;
    bool n_fits = op->weight_stationary ? n == 64 || n == 128 || (n == 256 && !op->sparse)
                                        : n && n <= MOST_COLUMNS && n % step == 0;
    if (count_bits(rows) != 1 || rows < least_rows || rows > TMEM_LANES)
        return refuse_form(job,
                           phrase("gives M = %u, where this form has a power of two from %u to %u",
                                  m, least_rows << op->pair, TMEM_LANES << op->pair),
                           "bits 24 to 28 hold M >> 4. With .cta_group::2, M counts the rows of "
                           "both blocks");
    if (!n_fits)
        return refuse_form(job,
                           op->weight_stationary
                               ? phrase("gives N = %u, where .ws has 64, 128 or, if dense, 256", n)
                               : phrase("gives N = %u, where this form has a multiple of %u up "
                                        "to 256",
                                        n, step),
                           "bits 17 to 22 hold N >> 3. With .cta_group::2, N counts the columns "
                           "of both blocks");
    return true;
}

static bool read_scaling(const TmemJob *job, u32 word, ProductForm *form) {
    const TmemOp *op = job->op;
    form->scale_type = field(word, 23, 1) ? PTX_UE8M0 : PTX_UE4M3;
    form->first_scale[0] = field(word, 29, 2);
    form->first_scale[1] = field(word, 4, 2);
    if (form->scale_type == PTX_UE4M3 && op->scale_count != 4)
        return refuse_form(job, phrase("gives its scales the type ue4m3"),
                           "only kind::mxf4nvf4 with .block16 or .scale_vec::4X has that type. "
                           "Set bit 23 for ue8m0");
    if ((form->first_scale[0] | form->first_scale[1]) % op->scale_count)
        return refuse_form(job,
                           phrase("chooses scales from bytes %u and %u, though each row has %u",
                                  form->first_scale[0], form->first_scale[1], op->scale_count),
                           "bits 29 and 30 give the first byte of A's scales in a word, and bits "
                           "4 and 5 that of B's. Each must be a multiple of the scales of a row");
    return true;
}

static u32 reserved_bits(const TmemOp *op) {
    enum { NEGATIONS = 3 << 13, TRANSPOSITIONS = 3 << 15, SATURATION = 1 << 3, ALWAYS = 1 << 6 };
    if (!op->scale_count)
        return ALWAYS | 1 << 23 | 1 << 29 | (op->kind == KIND_I8 ? NEGATIONS : SATURATION);
    return ALWAYS | SATURATION | (op->kind >= KIND_MXF4 ? TRANSPOSITIONS : 1U << 31);
}

bool form_read(const TmemJob *job, ProductForm *form) {
    static const u8 bits[] = {
        [KIND_F16] = 16,     [KIND_TF32] = 32, [KIND_I8] = 8,      [KIND_F8F6F4] = 8,
        [KIND_MXF8F6F4] = 8, [KIND_MXF4] = 4,  [KIND_MXF4NVF4] = 4};
    const TmemOp *op = job->op;
    u32 word = tmem_source(job, SOURCE_INSTRUCTION);
    *form = (ProductForm){.k = (256U << op->sparse) / bits[op->kind],
                          .bits = bits[op->kind],
                          .transposed = {field(word, 15, 1), field(word, 16, 1)},
                          .negated = field(word, 13, 1) != field(word, 14, 1),
                          .saturates = field(word, 3, 1),
                          .selector = field(word, 0, 2)};
    if (word & reserved_bits(op))
        return refuse_form(job,
                           phrase("sets bit %u, which must be 0 for its .kind",
                                  lowest_bit(word & reserved_bits(op))),
                           "check each field's shift: the types are at bits 4, 7 and 10, N >> 3 "
                           "at bit 17 and M >> 4 at bit 24. Kinds with scales have a layout of "
                           "their own");
    if (op->kind >= KIND_MXF4 && word >> 31) {
        warp_report_unsupported(job->warp, job->insn, "a tcgen05.mma with K = 96");
        return false;
    }
    if (field(word, 2, 1) != op->sparse)
        return refuse_form(job, phrase("says that A is %s", op->sparse ? "dense" : "sparse"),
                           "set bit 2 for tcgen05.mma.sp, and only for that");
    if (op->a_in_tmem && form->transposed[0])
        return refuse_form(job, phrase("transposes an A that is in tensor memory"),
                           "there each lane holds a row of A. Clear bit 15, or give A in shared "
                           "memory");
    return read_types(job, word, form) && read_shape(job, word, form) &&
           (!op->scale_count || read_scaling(job, word, form));
}

static Phrase descriptor_fault(const TmemJob *job, u32 source, const char *fault) {
    return phrase("a shared memory descriptor, 0x%08x%08x, %s", tmem_source(job, source + 1),
                  tmem_source(job, source), fault);
}

bool descriptor_read(const TmemJob *job, u32 source, bool transposed, u32 bits,
                     Descriptor *descriptor) {
    u32 low = tmem_source(job, source), high = tmem_source(job, source + 1), swizzle = high >> 29;
    *descriptor = descriptor_of(job->warp->run, low, high, transposed);
    if (swizzle == 1) descriptor->width = 128, descriptor->atom = 32;
    if (swizzle % 2 && swizzle != 1) {
        tmem_trap(job, FINDING_API_ERROR,
                  descriptor_fault(job, source, phrase("has swizzle mode %u", swizzle).text).text,
                  "bits 61 to 63 are 0 for no swizzle, 2 for 128 bytes, 4 for 64, 6 for 32, or 1 "
                  "for 128 bytes in pieces of 32");
        return false;
    }
    if (transposed && (bits == 32) != (swizzle == 1)) {
        tmem_trap(
            job, FINDING_API_ERROR,
            descriptor_fault(job, source, "has the wrong swizzle for a transposed matrix").text,
            "a transposed matrix of tf32 must have mode 1 in bits 61 to 63, which swizzles "
            "128 bytes in pieces of 32, and no other transposed matrix may");
        return false;
    }
    if (field(high, 14, 3) != 1 || field(high, 21, 8))
        tmem_report(
            &job->issue, FINDING_API_ERROR, SEVERITY_WARNING,
            descriptor_fault(job, source, "lacks the fixed bits that tcgen05 asks for").text,
            "unlike wgmma's, it must have 1 in bits 46 to 48, and 0 in bits 53 to 60: add "
            "1ULL << 46");
    if (!field(high, 20, 1)) return true;
    warp_report_unsupported(job->warp, job->insn,
                            "a descriptor whose leading dimension is an address");
    return false;
}

void descriptor_load(const TmemJob *job, const Descriptor *descriptor, const Block *block,
                     MatrixPart part, Dense *dense) {
    ElementRun *units = bench_of(job->warp)->units;
    u32 count =
        descriptor_units(descriptor, dense, part.first, part.outer, part.depth, part.bits, units);
    for (ElementRun *unit = units; unit < units + count; unit++) {
        unit->address = shared_in_block(unit->address, block->rank);
        unit->at += part.at;
    }
    bool was_undefined = dense->undefined;
    dense_load(dense, job->warp, job->op->site, agent_of(AGENT_TENSOR, lowest_bit(job->lanes)),
               part.bits, units, count);
    if (part.padded) dense_unpad(dense, part.padded, units, count);
    dense->undefined |= was_undefined;
}

// Runs of zeroed columns and of used ones take turns.
bool is_zero_column(u64 descriptor, u32 part, u32 column) {
    u32 high = (u32)(descriptor >> 32), zeroed = field(high, 8, 8) + 1,
        used = field(high, 16, 8) + 1;
    u32 at = (column + field((u32)descriptor, 8 * part, 8)) % (zeroed + used);
    return field(high, 7, 1) && (field(high, part, 1) ? at < zeroed : at >= used);
}
