// Texels are read and written as ordinary memory, so every check applies to them.
#include "engine/cpu/operations/texture/texture.h"

#include "check/words.h"
#include "engine/cpu/access/site_cache.h"
#include "engine/cpu/access/transfer.h"
#include "engine/cpu/operations/texture/texel.h"

#include <string.h>

typedef struct TextureAccess {
    Warp *warp;
    const Insn *insn;
    const TextureUse *use;
    const Texture *texture;
    u32 lanes; // that name this object
    const u32 *in[TEXTURE_SOURCES];
    Cargo out;
} TextureAccess;

static Finding *begin_report(const TextureAccess *use, FindingKind kind, Phrase what, u64 *key) {
    Warp *warp = use->warp;
    const LaunchInfo *launch = &warp->run->launch->info;
    const Place *place = warp_place(warp, use->insn);
    *key = hash_place(kind, place);
    if (!warp_checks(warp, CHECK_MEMORY) || finding_repeat(*key, 1)) return NULL;
    Finding *finding =
        finding_new(kind, SEVERITY_ERROR, MARK_SYMBOL " %s", launch->kernel, what.text);
    finding_at_device(finding, use->insn->result_count ? "read" : "write", place, "in block %s",
                      words_index(warp->block->index, launch->grid).text);
    if (use->texture)
        finding_at_occasion(finding, "allocation", use->texture->created, "created here");
    finding_at_launch(finding, launch);
    return finding;
}

static bool check_object(const TextureAccess *use) {
    const Texture *texture = use->texture;
    bool right_kind = texture && texture->surface == use->use->surface;
    if (right_kind && !texture->destroyed.call) return true;
    u64 key;
    Finding *finding =
        begin_report(use, right_kind ? FINDING_USE_AFTER_FREE : FINDING_OUT_OF_BOUNDS,
                     phrase("uses a %s object that %s", use->use->surface ? "surface" : "texture",
                            right_kind ? "was destroyed" : "was never created"),
                     &key);
    if (!finding) return false;
    if (right_kind) finding_at_occasion(finding, "free", texture->destroyed, "destroyed here");
    finding_help(finding, "create the object before the launch, and destroy it after its last use");
    finding_send(finding, key, 1);
    return false;
}

static Fetch fetch_of(const TextureAccess *use, u32 lane) {
    Fetch fetch = {.layer = use->in[TEXTURE_LAYER][lane],
                   .whole_level = use->in[TEXTURE_LEVEL][lane]};
    for (u32 axis = 0; axis < 3; axis++) {
        fetch.whole_point[axis] = (i32)use->in[TEXTURE_POINT + axis][lane];
        fetch.offsets[axis] = (i32)use->in[TEXTURE_OFFSETS + axis][lane];
        for (u32 i = 0; i < 2; i++)
            memcpy(&fetch.gradients[i][axis], &use->in[TEXTURE_GRADIENTS + 3 * i + axis][lane],
                   sizeof(float));
    }
    return fetch;
}

typedef struct Samples {
    u32 counts[WARP_SIZE];
    Tap taps[WARP_SIZE][MOST_TAPS];
    Texel texels[WARP_SIZE][MOST_TAPS];
} Samples;

// Reads each lane's tap of that number. An undefined byte spoils its channel.
static void read_taps(TextureAccess *use, Samples *samples, u32 tap) {
    const Texture *texture = use->texture;
    Site site = *use->use->site;
    site.size = site.element_size = (u8)texel_bytes(texture);
    Reference reference = {.site = &site};
    Cargo cargo;
    FOR_EACH_LANE (lane, use->lanes) {
        if (tap >= samples->counts[lane]) continue;
        const Tap *where = &samples->taps[lane][tap];
        if (where->kind != TAP_TEXEL)
            samples->texels[lane][tap] =
                where->kind == TAP_BORDER ? texel_border(texture) : (Texel){0};
        reference.lanes |= (u32)(where->kind == TAP_TEXEL) << lane;
        reference.addresses[lane] = where->address;
    }
    cargo_define(&cargo);
    transfer_load(use->warp, &reference, &cargo);
    for (u32 word = 0; word * 4 < site.size; word++)
        FOR_EACH_LANE (lane, reference.lanes)
            memcpy(samples->texels[lane][tap].bytes + word * 4, &cargo.words[word][lane], 4);
    for (u32 channel = 0; channel < texture->channels; channel++) {
        u32 byte = channel * texture->channel_bytes;
        const Taint *read = &cargo.undefined[byte / 4];
        Taint *taint = &use->out.undefined[use->use->gathers ? tap : channel];
        FOR_EACH_LANE (
            lane, use->use->gathers && channel != use->use->gathered_channel ? 0 : read->lanes) {
            if (!(read->bits[lane] >> byte % 4 * 8 & low_bits(texture->channel_bytes * 8)))
                continue;
            taint->lanes |= 1U << lane;
            taint->bits[lane] = UINT32_MAX;
            taint->origins[lane] = read->origins[lane];
        }
    }
}

// The texture's allocation, if no read of it needs more than a check of its bounds.
static Allocation *plain_allocation(const TextureAccess *use) {
    const Run *run = use->warp->run;
    Allocation *allocation = memory_near(use->texture->levels[0].address);
    bool plain = allocation && !run->plain &&
                 !observers_want(&run->observers, use->use->site, TOUCH_READ) && allocation->live &&
                 !allocation->pieces && !allocation->partial &&
                 allocation->size >= texel_bytes(use->texture) &&
                 __atomic_load_n(&allocation->all_defined, __ATOMIC_RELAXED) &&
                 launch_reaches(run->launch, allocation) && !allocation_may_race(run, allocation);
    return plain ? allocation : NULL;
}

static void note_reads(const TextureAccess *use, const Samples *samples, Allocation *allocation,
                       Range hull) {
    Warp *warp = use->warp;
    Worker *worker = warp->worker;
    const Place *place = context_place(warp->context, use->use->site->place);
    bool exact = worker_is_exact(warp->run, worker, allocation);
    FOR_EACH_LANE (lane, exact ? use->lanes : 0)
        for (const Tap *tap = samples->taps[lane];
             tap < samples->taps[lane] + samples->counts[lane]; tap++) {
            u64 at = tap->address - allocation->base;
            if (tap->kind == TAP_TEXEL)
                worker_touch(warp->run, worker, allocation,
                             (Range){at, at + texel_bytes(use->texture)}, TOUCH_READ, place);
        }
    if (!exact)
        footprint_add_ends(worker_footprint(warp->run, worker), worker->index, allocation,
                           hull.begin, hull.end, TOUCH_READ, place);
}

// Reads all the taps. False if some needs read_taps.
static bool read_directly(const TextureAccess *use, Samples *samples) {
    Allocation *allocation = plain_allocation(use);
    if (!allocation) return false;
    const u64 base = allocation->base, size = texel_bytes(use->texture),
              last = allocation->size - size;
    const u8 *data = allocation->data;
    u64 least = UINT64_MAX, most = 0;
    FOR_EACH_LANE (lane, use->lanes) {
        const Tap *tap = samples->taps[lane];
        for (Texel *texel = samples->texels[lane], *end = texel + samples->counts[lane];
             texel < end; texel++, tap++) {
            u64 at = tap->address - base;
            if (UNLIKELY(tap->kind != TAP_TEXEL)) {
                *texel = tap->kind == TAP_BORDER ? texel_border(use->texture) : (Texel){0};
                continue;
            }
            if (UNLIKELY(at > last || tap->address & (size - 1))) return false;
            if (size == 4)
                memcpy(texel->bytes, data + at, 4);
            else
                memcpy(texel->bytes, data + at, size);
            least = MIN(least, at), most = MAX(most, at);
        }
    }
    if (least <= most) note_reads(use, samples, allocation, (Range){least, most + size});
    return true;
}

static void sample(TextureAccess *use) {
    const Texture *texture = use->texture;
    Samples samples;
    if (use->warp->run->plain ||
        !taps_of_lanes(texture, use->use, use->in, use->lanes, samples.counts, samples.taps)) {
        FOR_EACH_LANE (lane, use->lanes) {
            Fetch fetch = fetch_of(use, lane);
            samples.counts[lane] = taps_of(texture, use->use, &fetch, samples.taps[lane]);
        }
    }
    if (!read_directly(use, &samples)) {
        u32 most = 0;
        FOR_EACH_LANE (lane, use->lanes) most = MAX(most, samples.counts[lane]);
        for (u32 tap = 0; tap < most; tap++) read_taps(use, &samples, tap);
    }
    FOR_EACH_LANE (lane, use->lanes) {
        const Texel *texels = samples.texels[lane];
        for (u32 i = 0; i < (use->use->gathers ? 4 : texture->channels); i++)
            use->out.words[i][lane] =
                use->use->gathers ? texel_gather(texture, &texels[i], use->use->gathered_channel)
                : samples.counts[lane] == 1
                    ? texel_read(texture, texels, i)
                    : texel_blend(texture, samples.taps[lane], texels, samples.counts[lane], i);
    }
}

static void measure(TextureAccess *use) {
    const Texture *texture = use->texture;
    u32 axis = use->insn->mode;
    FOR_EACH_LANE (lane, use->lanes) {
        u32 number = use->in[TEXTURE_LEVEL][lane];
        const TextureLevel *level = &texture->levels[MIN(number, texture->level_count - 1)];
        u32 sizes[] = {level->width, level->height, level->depth / (texture->cubemap ? 6 : 1)};
        bool absent =
            texture->surface && axis >= texture->dimensions && !(axis == 2 && texture->layered);
        if (!texture->surface && texture->dimensions < 3) {
            // The layers take the first axis that is left.
            u32 layers = texture->layered ? sizes[2] : 0;
            if (texture->dimensions == 1) sizes[1] = layers ? layers : !texture->linear_memory;
            sizes[2] = texture->dimensions == 2 ? layers : 0;
        }
        use->out.words[0][lane] = absent || number >= texture->level_count ? 0 : sizes[axis];
    }
}

static void report_outside(const TextureAccess *use, u32 lane) {
    const TextureLevel *level = use->texture->levels;
    u64 key;
    Finding *finding = begin_report(
        use, FINDING_OUT_OF_BOUNDS,
        phrase("reaches (%d, %d, %d), outside a surface of %u by %u by %u elements",
               (i32)use->in[TEXTURE_POINT][lane], (i32)use->in[TEXTURE_POINT + 1][lane],
               (i32)use->in[use->use->geometry.layered ? TEXTURE_LAYER : TEXTURE_POINT + 2][lane],
               level->width, level->height, level->depth),
        &key);
    if (!finding) return;
    finding_help(finding, "guard the coordinates; x is in bytes, and the others in elements");
    finding_send(finding, key, 1);
}

// False if the lane is outside and does nothing.
static bool locate(const TextureAccess *use, u32 lane, u32 size, u64 *address) {
    const TextureLevel *level = use->texture->levels;
    i64 x = (i32)use->in[TEXTURE_POINT][lane];
    i64 at[] = {use->use->formatted ? x * size : x, (i32)use->in[TEXTURE_POINT + 1][lane],
                use->use->geometry.layered ? (i64)(u16)use->in[TEXTURE_LAYER][lane]
                                           : (i32)use->in[TEXTURE_POINT + 2][lane]};
    i64 last[] = {((i64)level->row_pitch / size - 1) * size, level->height - 1, level->depth - 1};
    u64 pitches[] = {1, level->row_pitch, level->slice_pitch};
    *address = level->address;
    for (u32 axis = 0; axis < 3; axis++) {
        i64 inside = MAX(MIN(at[axis], last[axis]), 0);
        if (inside != at[axis] && use->use->edge == SURFACE_TRAP) report_outside(use, lane);
        if (inside != at[axis] && use->use->edge != SURFACE_CLAMP) return false;
        *address += (u64)inside * pitches[axis];
    }
    return true;
}

static void format_lane(const Texture *texture, Cargo *cargo, u32 lane) {
    u32 words[MOST_ACCESS_WORDS];
    for (u32 i = 0; i < MOST_ACCESS_WORDS; i++) words[i] = cargo->words[i][lane];
    Texel texel = texel_format(texture, words);
    for (u32 i = 0; i < MOST_ACCESS_WORDS; i++)
        memcpy(&cargo->words[i][lane], texel.bytes + i * 4, 4);
}

static void use_surface(TextureAccess *use) {
    Site site = *use->use->site;
    if (use->use->formatted) site.size = site.element_size = (u8)texel_bytes(use->texture);
    Reference reference = {.site = &site};
    FOR_EACH_LANE (lane, use->lanes)
        reference.lanes |= (u32)locate(use, lane, site.size, &reference.addresses[lane]) << lane;
    if (use->insn->op == OP_SURFACE_LOAD) {
        transfer_load(use->warp, &reference, &use->out);
        return;
    }
    Cargo cargo;
    cargo_from_operands(&cargo, use->warp, use->insn->arg + TEXTURE_DATA, MOST_ACCESS_WORDS);
    FOR_EACH_LANE (lane, use->use->formatted ? reference.lanes : 0)
        format_lane(use->texture, &cargo, lane);
    if (site.combine)
        transfer_update(use->warp, &reference, &cargo, NULL, NULL);
    else
        transfer_store(use->warp, &reference, &cargo);
}

static const Insn *run_texture(Lanes *lanes, const Insn *insn) {
    TextureAccess use;
    use.warp = warp_of(lanes);
    use.insn = insn;
    use.use = insn->detail;
    memset(use.out.words, 0, sizeof use.out.words);
    cargo_define(&use.out);
    for (u32 i = 0; i < insn->source_count; i++) {
        if (insn->op != OP_SURFACE_STORE || i < TEXTURE_DATA)
            taint_use(use.warp, insn, sources_of(insn)[i], USE_ADDRESS);
        use.in[i] = lanes_source(lanes, sources_of(insn)[i]);
    }
    for (u32 rest = use.warp->block->cluster->lost ? 0 : lanes->active; rest; rest &= ~use.lanes) {
        u32 first = lowest_bit(rest);
        use.lanes = 0;
        FOR_EACH_LANE (lane, rest)
            use.lanes |=
                (u32)(use.in[0][lane] == use.in[0][first] && use.in[1][lane] == use.in[1][first])
                << lane;
        u64 handle = (u64)use.in[1][first] << 32 | use.in[0][first];
        const Launch *launch = use.warp->run->launch;
        use.texture = texture_find(handle);
        if (!check_object(&use)) continue;
        if (use.warp->run->races)
            texture_note_use(handle, launch->footprint, &launch->info, warp_place(use.warp, insn));
        (insn->op == OP_TEXTURE        ? sample
         : insn->op == OP_TEXTURE_SIZE ? measure
                                       : use_surface)(&use);
    }
    cargo_to_operands(&use.out, use.warp, insn->arg, insn->result_count);
    return insn + 1;
}

void texture_handlers(Handler *table) {
    for (u32 op = 0; op < OP_COUNT; op++)
        if (op_info[op].family == FAMILY_TEXTURE) table[op] = run_texture;
}
