// How the parts of a reproducer bear on one another. A replay relies on all that is checked here,
// and on the limits in layout.c.
#include "base/text.h"
#include "finding/kind.h"
#include "finding/reproducer/reproducer.h"

#define MOST_BYTES_IN_ALL (UINT64_C(1) << 40)

const SavedBuffer *reproducer_buffer_at(const Reproducer *saved, u64 address) {
    size_t low = 0, high = saved->buffers.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        const SavedBuffer *buffer = &saved->buffers.items[middle];
        if (address - buffer->start < buffer->size) return buffer;
        if (buffer->start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

u64 saved_spans_total(const SavedSpans *spans) {
    u64 total = 0;
    VEC_EACH (span, spans) total += span->size;
    return total;
}

static u64 saved_volume(const u64 sizes[3]) {
    return volume((u32[]){(u32)sizes[0], (u32)sizes[1], (u32)sizes[2]});
}

u64 reproducer_cluster_size(const Reproducer *saved) {
    return MAX(saved_volume(saved->launch.cluster), 1);
}

u64 reproducer_grid_clusters(const Reproducer *saved) {
    return saved_volume(saved->launch.grid) / reproducer_cluster_size(saved);
}

u64 reproducer_blocks(const Reproducer *saved) {
    return saved->clusters.count
               ? saved_spans_total(&saved->clusters) * reproducer_cluster_size(saved)
               : saved_volume(saved->launch.grid);
}

static bool are_in_order(const SavedSpans *spans) {
    u64 end = 0;
    VEC_EACH (span, spans) {
        if (span->start < end || !span->size) return false;
        end = saved_span_end(*span);
    }
    return true;
}

static bool lie_in_buffers(const Reproducer *saved, const SavedSpans *spans) {
    VEC_EACH (span, spans) {
        const SavedBuffer *buffer = reproducer_buffer_at(saved, span->start);
        if (!buffer || buffer->is_freed || saved_span_end(*span) > buffer->start + buffer->size)
            return false;
    }
    return are_in_order(spans);
}

static bool has_known_finding(const Reproducer *saved) {
    const SavedFinding *finding = saved->findings.items;
    return saved->findings.count && kind_named(finding->kind) < FINDING_INCOMPLETE &&
           finding_kinds[kind_named(finding->kind)].check & saved->run.checks &&
           (same_text(finding->severity, "error") || same_text(finding->severity, "warning"));
}

static bool has_sound_card(const SavedCard *card) {
    return card->arch && card->multiprocessors && card->threads && card->blocks &&
           card->shared_bytes > card->reserved_shared;
}

static bool has_sound_clusters(const Reproducer *saved) {
    return !saved->clusters.count ||
           (are_in_order(&saved->clusters) &&
            saved_spans_total(&saved->clusters) <= REPRODUCER_MOST_CLUSTERS &&
            saved_span_end(VEC_LAST(&saved->clusters)) <= reproducer_grid_clusters(saved));
}

static bool has_sound_buffers(const Reproducer *saved) {
    u64 end = 1, total = 0;
    VEC_EACH (buffer, &saved->buffers) {
        if (buffer->start < end || buffer->filled[1] > buffer->size ||
            (buffer->fills && buffer->filled[0] >= buffer->filled[1]) ||
            buffer->pitch[1] > buffer->pitch[0] || !buffer->pitch[0] != !buffer->pitch[1])
            return false;
        end = buffer->start + MAX(buffer->size, 1);
        total += buffer->size;
    }
    return end <= SAVED_ADDRESS_END && total <= MOST_BYTES_IN_ALL;
}

static bool is_1_2_or_4(u64 number) { return number == 1 || number == 2 || number == 4; }

static bool has_sound_textures(const Reproducer *saved) {
    VEC_EACH (texture, &saved->textures) {
        if (!texture->handle || !texture->dimensions || !texture->level_count ||
            !is_1_2_or_4(texture->channels) || !is_1_2_or_4(texture->channel_bytes))
            return false;
        for (u64 i = 0; i < 3 * texture->level_count; i++)
            if (!texture->sizes[i]) return false;
        for (u64 i = 0; texture->cubemap && i < texture->level_count; i++)
            if (texture->sizes[3 * i + 2] % 6) return false;
    }
    return true;
}

static bool has_sound_downloads(const Reproducer *saved) {
    VEC_EACH (copy, &saved->downloads) {
        const SavedBuffer *buffer = reproducer_buffer_at(saved, copy->start);
        if (!buffer || !copy->width || !copy->height || !copy->depth) return false;
        u64 last_row = (copy->height - 1) * copy->row_pitch + (copy->depth - 1) * copy->slice_pitch;
        if (copy->start + last_row + copy->width > buffer->start + buffer->size) return false;
    }
    return true;
}

static bool has_named_functions(const Reproducer *saved) {
    VEC_EACH (function, &saved->functions)
        if (!function->name) return false;
    return true;
}

bool reproducer_is_sound(const Reproducer *saved, Error *error) {
    const struct {
        bool holds;
        const char *otherwise;
    } rules[] = {
        {has_known_finding(saved), "it names no error or warning that its checks can find"},
        {saved->launch.kernel && saved->units.count, "it has no kernel"},
        {has_sound_card(&saved->card), "it describes no card"},
        {has_sound_clusters(saved), "its clusters are out of order, too many, or not in the grid"},
        {has_sound_buffers(saved), "its buffers overlap, are too large, or contradict themselves"},
        {lie_in_buffers(saved, &saved->bytes) && lie_in_buffers(saved, &saved->unwritten) &&

             lie_in_buffers(saved, &saved->pools) && lie_in_buffers(saved, &saved->pieces) &&
             lie_in_buffers(saved, &saved->freed_pieces) && are_in_order(&saved->host),
         "a range of its memory is out of order, or outside its buffers"},
        {has_sound_textures(saved), "one of its textures has no possible format"},
        {has_sound_downloads(saved), "a copy to the host is outside its buffers"},
        {has_named_functions(saved), "one of its functions has no name"},
    };
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (!rules[i].holds) return error_set(error, "is damaged: %s", rules[i].otherwise);
    return true;
}
