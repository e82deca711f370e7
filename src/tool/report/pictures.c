#include "tool/report/pictures.h"

#include "tool/report/report.h"
#include "tool/report/words.h"

#include <inttypes.h>
#include <string.h>

enum { WIDTH = 800, WARP = 32, MAX_CELLS = 24 };

static void begin(FILE *out, const char *name, int height, const char *caption) {
    fprintf(out, "<figure class=\"%s\"><figcaption>", name);
    write_markup(out, caption);
    fprintf(
        out,
        "</figcaption><div class=\"scroll\"><svg role=\"img\" viewBox=\"0 0 %d %d\" aria-label=\"",
        WIDTH, height);
    write_markup(out, caption);
    fputs("\">\n", out);
}

static void end(FILE *out) { fputs("</svg></div></figure>\n", out); }

static void box(FILE *out, const char *style, int x, int y, int width, int height) {
    fprintf(out, "<rect class=\"%s\" x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" rx=\"2\"/>\n",
            style, x, y, width, height);
}

static void line(FILE *out, const char *style, int x1, int y1, int x2, int y2) {
    fprintf(out, "<line class=\"%s\" x1=\"%d\" y1=\"%d\" x2=\"%d\" y2=\"%d\"/>\n", style, x1, y1,
            x2, y2);
}

// Centred on x, unless the style is "left".
static void text(FILE *out, const char *style, int x, int y, const char *words) {
    enum { MOST = 44 };
    fprintf(out, "<text class=\"%s\" x=\"%d\" y=\"%d\">", style, x, y);
    write_markup(out,
                 strlen(words) > MOST ? xformat("...%s", words + strlen(words) - MOST + 3) : words);
    fputs("</text>\n", out);
}

static const char *numeral(i64 number) { return xformat("%" PRId64, number); }

// A number, or a string such as "(1,2,0)".
static const char *fact_text(const Record *finding, const char *name) {
    const Fact *fact = record_fact(finding, name);
    return !fact ? NULL : fact->string ? fact->string : numeral(fact->number);
}

static const char *short_place(const Location *location) {
    const Frame *frame = location_lead(location);
    return frame_place(frame) ? file_name(frame_place(frame))
           : frame->function  ? frame->function
                              : "an unknown line";
}

static i64 element_of(const Record *finding, const char *name, i64 otherwise) {
    i64 size = record_number(finding, "element_size", record_number(finding, "access_size", 1));
    i64 offset = record_number(finding, name, otherwise);
    size = MAX(size, 1);
    return offset / size - (offset % size < 0);
}

static int by_value(const void *a, const void *b) {
    return (*(const i64 *)a > *(const i64 *)b) - (*(const i64 *)a < *(const i64 *)b);
}

// Only the elements near the ends of the buffer and of the touched range are drawn.
static void draw_elements(FILE *out, const Record *finding) {
    i64 count = element_of(finding, "object_size", 0), one = element_of(finding, "offset", 0);
    i64 other = record_fact(finding, "offset_last") ? element_of(finding, "offset_last", 0) : one;
    i64 first = MIN(one, other), last = MAX(one, other), far = INT64_MAX / 2;
    if (count <= 0 || count > far || first < -far || last > far) return;
    // One element somewhere inside the buffer says no more than its index does.
    if (first == last && first >= 0 && first < count) return;
    i64 shown[MAX_CELLS], anchors[] = {0, count - 1, first, last};
    size_t candidates = 0;
    for (size_t i = 0; i < COUNT_OF(anchors); i++)
        for (i64 index = anchors[i] - 2; index <= anchors[i] + 2; index++)
            if ((index >= 0 && index < count) || (index >= first && index <= last))
                shown[candidates++] = index;
    qsort(shown, candidates, sizeof *shown, by_value);

    begin(out, "elements", 64,
          xformat("%s: %s in the buffer; marked, %s",
                  record_fact(finding, "element_size") || record_fact(finding, "access_size")
                      ? "Elements"
                      : "Bytes",
                  grouped((u64)count),
                  first == last ? numeral(first)
                                : xformat("the range %s to %s", numeral(first), numeral(last))));
    for (int i = 0, x = 1; i < (int)candidates; i++) {
        if (i && shown[i] == shown[i - 1]) continue;
        if (i && shown[i] > shown[i - 1] + 1) text(out, "dim", x + 12, 30, "\xe2\x8b\xaf"), x += 24;
        bool inside = shown[i] >= 0 && shown[i] < count,
             touched = shown[i] >= first && shown[i] <= last;
        box(out, !inside ? "hit outside" : touched ? "hit" : "cell", x, 10, 34, 30);
        const char *index = numeral(shown[i]);
        // Long indices would run into each other.
        if (strlen(index) < 5 || shown[i] == first || shown[i] == count - 1 || shown[i] == last)
            text(out, "small", x + 17, strlen(index) < 5 ? 30 : shown[i] == first ? 8 : 54, index);
        x += 36;
    }
    end(out);
}

static void draw_threads(FILE *out, const Record *finding) {
    i64 count = record_number(finding, "block_threads", 0),
        first = record_number(finding, "thread_first", record_number(finding, "thread", -1));
    i64 last = record_number(finding, "thread_last", first), other = -1;
    const char *block = fact_text(finding, "block");
    if (same_text(block, fact_text(finding, "other_block")))
        other = record_number(finding, "other_thread", -1);
    if (count < 1 || count > 1024 || first < 0 || !block) return;
    // One thread, or all of them, make no pattern.
    if (other < 0 && (last <= first || last - first + 1 == count)) return;
    int row = count > 128 ? 7 : 16;
    begin(out, "threads", (int)(count + WARP - 1) / WARP * row + 16,
          xformat("Threads of block %s, one warp in a row; marked, %s%s", block,
                  last > first ? xformat("the range %s to %s", numeral(first), numeral(last))
                               : numeral(first),
                  other >= 0 ? xformat(" and %s", numeral(other)) : ""));
    for (int lane = 0; lane < MIN(count, WARP); lane += 4)
        text(out, "small dim", lane * 24 + 12, 10, numeral(lane));
    // Whole rows stand for the threads that are not marked, which keeps the page small.
    for (int thread = 0; thread < count; thread += WARP) {
        int width = (int)MIN(count - thread, WARP) * 24 - 2;
        int y = 15 + thread / WARP * row + row / 2;
        fprintf(
            out,
            "<line class=\"lanes\" stroke-width=\"%d\" x1=\"1\" x2=\"%d\" y1=\"%d\" y2=\"%d\"/>\n",
            row - 2, width + 1, y, y);
    }
    for (int thread = 0; thread < count; thread++)
        if (thread == other || (thread >= first && thread <= MAX(first, last)))
            box(out, thread == other ? "other" : "hit", thread % WARP * 24 + 1,
                16 + thread / WARP * row, 22, row - 2);
    end(out);
}

static void draw_race(FILE *out, const Record *finding) {
    const char *blocks[] = {fact_text(finding, "block"), fact_text(finding, "other_block")};
    const char *threads[] = {fact_text(finding, "thread"), fact_text(finding, "other_thread")};
    if (!blocks[0] || !blocks[1] || !threads[0] || !threads[1]) return;
    bool one_block = same_text(blocks[0], blocks[1]);
    begin(out, "race", 190,
          one_block
              ? "Both accesses lie between the same two barriers, so either may come first"
              : "No barrier of a block holds another block back, so either access may come first");
    const char *above = "start of the kernel";
    VEC_EACH (location, &finding->locations)
        if (one_block && same_text(location->role, "barrier")) {
            above = xformat("barrier at %s", short_place(location));
            break;
        }
    line(out, "barrier", 10, 50, WIDTH - 10, 50);
    line(out, "barrier", 10, 166, WIDTH - 10, 166);
    text(out, "dim", WIDTH / 2, 44,
         one_block && starts_with(above, "start") ? "last barrier, or start of the kernel" : above);
    text(out, "dim", WIDTH / 2, 183,
         one_block ? "next barrier, or end of the kernel" : "end of the kernel");
    line(out, "conflict", 280, 108, 520, 108);
    for (int side = 0; side < 2; side++) {
        const Location *location =
            &finding->locations.items[MIN((size_t)side, finding->locations.count - 1)];
        int x = side ? 650 : 150;
        text(out, "", x, 18, xformat("thread %s of block %s", threads[side], blocks[side]));
        line(out, "axis", x, 26, x, 176);
        box(out, side ? "other" : "hit", x - 130, 84, 260, 48);
        text(out, "", x, 104,
             record_string(finding, side ? "other_access" : "access", location->role));
        text(out, "small", x, 122, short_place(location));
    }
    box(out, "cell", 330, 92, 140, 32);
    text(out, "small", WIDTH / 2, 112,
         record_fact(finding, "offset")
             ? xformat("element %s", numeral(element_of(finding, "offset", 0)))
             : "one address");
    end(out);
}

static void draw_streams(FILE *out, const Record *finding) {
    const Location *sides[2] = {0};
    size_t count = 0;
    VEC_EACH (location, &finding->locations)
        if (count < 2 && !same_text(location->role, "allocation") &&
            !same_text(location->role, "launch"))
            sides[count++] = location;
    if (count < 2) return;
    begin(out, "streams", 150,
          "Timeline: nothing makes the later work wait, so the two may overlap");
    box(out, "overlap", 400, 4, 130, 122);
    for (int side = 0; side < 2; side++) {
        int y = side ? 14 : 72, x = side ? 190 : 400; // the other side was issued first
        const char *stream = fact_text(finding, side ? "other_stream" : "stream");
        text(out, "left", 1, y + 27, stream ? stream : side ? "issued first" : "issued later");
        line(out, "axis", 170, y + 22, WIDTH - 10, y + 22);
        box(out, side ? "other" : "hit", x, y, 340, 44);
        text(out, "", x + 170, y + 18, sides[side]->role);
        text(out, "small", x + 170, y + 35, short_place(sides[side]));
    }
    text(out, "dim", WIDTH - 40, 142, "time \xe2\x86\x92");
    text(out, "dim", 465, 142, "unordered");
    end(out);
}

// Each bank's column holds its distinct words, each marked with the first lane that asks for it.
static void draw_banks(FILE *out, const char *lane_words) {
    i64 words[WARP];
    int level[WARP], depth[WARP] = {0}, deepest = 1;
    for (int lane = 0; lane < WARP; lane++) {
        char *rest = NULL;
        words[lane] = strtoll(lane_words, &rest, 10);
        if (rest == lane_words) words[lane] = -1;
        lane_words = rest + strcspn(rest, ", ");
        lane_words += *lane_words != '\0';
        bool is_new = words[lane] >= 0;
        for (int earlier = 0; earlier < lane; earlier++) is_new &= words[earlier] != words[lane];
        level[lane] = is_new ? depth[words[lane] % WARP]++ : -1;
        deepest = MAX(deepest, level[lane] + 1);
    }
    begin(out, "banks", deepest * 14 + 20,
          "Bank map of one request: a column for each bank, and in it the lanes that queue there");
    for (int bank = 0; bank < WARP; bank++) {
        text(out, "small dim", bank * 24 + 12, 10, numeral(bank));
        if (!depth[bank]) box(out, "cell", bank * 24 + 1, 16, 22, 13);
    }
    for (int lane = 0; lane < WARP; lane++) {
        if (level[lane] < 0) continue;
        int bank = (int)(words[lane] % WARP);
        box(out, depth[bank] > 1 ? "hit" : "other", bank * 24 + 1, 16 + level[lane] * 14, 22, 13);
        text(out, "small", bank * 24 + 12, 27 + level[lane] * 14, numeral(lane));
    }
    end(out);
}

static void draw_against_ideal(FILE *out, const Record *finding, const char *name) {
    i64 values[] = {record_number(finding, name, 0), record_number(finding, "ideal", 0)};
    if (values[1] <= 0 || values[0] < values[1]) return;
    begin(out, "ideal", 50,
          xformat("The %s that this line takes, against the least that its data needs", name));
    for (int i = 0; i < 2; i++) {
        int width = 1 + (int)(560.0 * (double)values[i] / (double)values[0]);
        text(out, "left", 1, 18 + i * 24, i ? "ideal" : name);
        box(out, i ? "other" : "hit", 100, 4 + i * 24, width, 18);
        text(out, "left", 108 + width, 18 + i * 24, grouped((u64)values[i]));
    }
    end(out);
}

void pictures_write(FILE *out, const Record *finding) {
    if (finding->kind == FINDING_RACE && finding->locations.count) draw_race(out, finding);
    if (finding->kind == FINDING_STREAM_RACE) draw_streams(out, finding);
    if (record_fact(finding, "offset") && finding->kind != FINDING_WARP_SYNC)
        draw_elements(out, finding);
    draw_threads(out, finding);
    if (record_string(finding, "lane_words", NULL))
        draw_banks(out, record_string(finding, "lane_words", ""));
    draw_against_ideal(out, finding, "wavefronts");
    draw_against_ideal(out, finding, "sectors");
}
