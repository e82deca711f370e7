// Tells warpgrind's own reports from other files.
#include "tool/report/formats.h"
#include "tool/report/suppressions.h"
#include "tool/report/words.h"

#include <jansson.h>
#include <regex.h>

enum { HEAD_BYTES = 4096 };

#define COLOUR "(\033\\[[0-9;]*m)*"
#define SEVERITY "(error|warning|note)"

static bool holds(const char *bytes, size_t size, const char *text) {
    return memmem(bytes, size, text, strlen(text));
}

static bool matches(const char *text, const char *pattern) {
    regex_t regex;
    if (regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB)) return false;
    bool found = !regexec(&regex, text, 0, NULL, 0);
    regfree(&regex);
    return found;
}

static bool begins_like(const char *bytes, size_t size, const char *pattern) {
    return matches(strndup(bytes, MIN(size, HEAD_BYTES)), pattern);
}

static bool is_log(const char *bytes, size_t size) {
    bool ours = begins_like(bytes, size,
                            "^" COLOUR "(warpgrind:|(incomplete|" SEVERITY "\\[[a-z-]+\\])" COLOUR
                            ": |[^\n]*: " SEVERITY ": [^\n]*\\[[a-z-]+\\]\n)");
    if (ours) return holds(bytes, size, "warpgrind:");
    // Standing in for Compute Sanitizer, every line has a prefix, and --quiet drops the banner.
    return begins_like(bytes, size, "^[^\n]* (COMPUTE-SANITIZER|CUDA-MEMCHECK)\n") ||
           (begins_like(bytes, size, "^========= ") && holds(bytes, size, " SUMMARY: "));
}

// A generated entry is a comment and then KIND:PLACE. A file of any other shape has been edited.
static bool is_generated_suppressions(const char *bytes, size_t size) {
    return size < MAX_SUPPRESSION_BYTES &&
           matches(strndup(bytes, size), "^(# [^\n]*\n[a-z-]+:[^\n]+\n)+$");
}

// NULL unless it is JSON with this word in it, which spares parsing most other files.
static json_t *parsed(const char *bytes, size_t size, const char *word) {
    return holds(bytes, size, word) ? json_loadb(bytes, size, 0, NULL) : NULL;
}

static bool is_json_report(const char *bytes, size_t size) {
    json_t *root = parsed(bytes, size, "\"verdict\"");
    return root && !json_unpack_ex(root, NULL, JSON_VALIDATE_ONLY, "{s:i, s:s, s:{}, s:[]}",
                                   "version", "verdict", "launches", "findings");
}

bool json_is_merged(const char *bytes, size_t size) {
    return json_object_get(parsed(bytes, size, "\"merged\""), "merged");
}

static bool is_sarif(const char *bytes, size_t size) {
    json_t *root = parsed(bytes, size, "\"warpgrind\"");
    const char *tool = NULL;
    return root &&
           !json_unpack(root, "{s:[{s:{s:{s:s}}}!]}", "runs", "tool", "driver", "name", &tool) &&
           same_text(tool, "warpgrind");
}

bool format_recognise(Format format, const char *bytes, size_t size) {
    switch (format) {
    case FORMAT_JSON: return is_json_report(bytes, size);
    case FORMAT_SARIF: return is_sarif(bytes, size);
    case FORMAT_HTML: return begins_like(bytes, size, "^<!doctype html>.*<title>warpgrind: ");
    case FORMAT_XML: return begins_like(bytes, size, "^<\\?xml[^>]*>\n<ComputeSanitizerOutput>");
    case FORMAT_SUPPRESSIONS: return is_generated_suppressions(bytes, size);
    default: return is_log(bytes, size);
    }
}
