// Compute Sanitizer's suppression files. A record matches by its kind, size, call and error, and
// the functions, files and modules that it names. Its text is the other tool's wording, and is
// ignored.
#include "tool/report/sanitizer.h"
#include "tool/report/suppressions.h"
#include "tool/report/words.h"

#include <ctype.h>
#include <expat.h>
#include <regex.h>
#include <string.h>

typedef struct XmlElement {
    const char *name;
    VEC(char) text; // terminated once the element is closed
    u32 line;
    struct XmlElement *parent;
    VEC(struct XmlElement *) children;
} XmlElement;

typedef struct XmlReader {
    XML_Parser parser;
    XmlElement *open;
} XmlReader;

static void on_start(void *data, const char *name, const char **attributes) {
    (void)attributes;
    XmlReader *reader = data;
    XmlElement *element = xalloc(sizeof *element);
    *element =
        (XmlElement){xformat("%s", name), .line = (u32)XML_GetCurrentLineNumber(reader->parser),
                     .parent = reader->open};
    VEC_PUSH(&reader->open->children, element);
    reader->open = element;
}

static void on_text(void *data, const char *text, int length) {
    XmlElement *element = ((XmlReader *)data)->open;
    for (int i = 0; i < length; i++)
        if (element->text.count || !isspace((u8)text[i])) VEC_PUSH(&element->text, text[i]);
}

static void on_end(void *data, const char *name) {
    (void)name;
    XmlReader *reader = data;
    XmlElement *element = reader->open;
    while (element->text.count && isspace((u8)VEC_LAST(&element->text))) element->text.count--;
    VEC_PUSH(&element->text, '\0');
    reader->open = element->parent;
}

static const XmlElement *child_of(const XmlElement *element, const char *name) {
    if (!element) return NULL;
    VEC_EACH (child, &element->children)
        if (same_text((*child)->name, name)) return *child;
    return NULL;
}

static const char *text_of(const XmlElement *element, const char *name) {
    const XmlElement *child = child_of(element, name);
    return child && *child->text.items ? child->text.items : NULL;
}

bool xml_suppressions_read(Suppressions *all, const char *path, const char *text, size_t size,
                           Error *error) {
    XmlElement document = {0};
    XmlReader reader = {XML_ParserCreate(NULL), &document};
    XML_SetUserData(reader.parser, &reader);
    XML_SetElementHandler(reader.parser, on_start, on_end);
    XML_SetCharacterDataHandler(reader.parser, on_text);
    if (XML_Parse(reader.parser, text, (int)size, true) != XML_STATUS_OK)
        return error_set(error, "%s:%lu: not valid XML: %s", path,
                         XML_GetCurrentLineNumber(reader.parser),
                         XML_ErrorString(XML_GetErrorCode(reader.parser)));
    XML_ParserFree(reader.parser);
    const XmlElement *root = child_of(&document, "ComputeSanitizerOutput");
    if (!root) return error_set(error, "%s: the root element must be ComputeSanitizerOutput", path);
    VEC_EACH (record, &root->children) {
        if (!same_text((*record)->name, "record")) continue;
        if (!text_of(*record, "kind"))
            return error_set(error, "%s:%u: this record has no kind", path, (*record)->line);
        VEC_PUSH(all, (Suppression){path, (*record)->line, .xml_record = *record});
    }
    return true;
}

// An absent pattern matches anything.
static bool text_matches(const char *pattern, const char *text) {
    if (!pattern || same_text(pattern, text)) return true;
    regex_t regex;
    char *whole = xformat("^(%s)$", pattern);
    bool compiled = !regcomp(&regex, whole, REG_EXTENDED | REG_NOSUB);
    bool found = compiled && !regexec(&regex, text ? text : "", 0, NULL, 0);
    if (compiled) regfree(&regex);
    free(whole);
    return found;
}

static bool number_matches(const char *wanted, i64 number) {
    return !wanted || strtoll(wanted, NULL, 0) == number;
}

static bool path_matches(const char *pattern, const char *path) {
    return text_matches(pattern, path) || (path && same_text(file_name(pattern), file_name(path)));
}

static bool frame_matches(const XmlElement *wanted, const Frame *frame) {
    const char *function = text_of(wanted, "func");
    return (text_matches(function, frame->function) || text_matches(function, frame->signature)) &&
           path_matches(text_of(wanted, "path"), frame->file) &&
           (!frame->module || path_matches(text_of(wanted, "module"), frame->module));
}

// Host stacks there begin inside NVIDIA's driver and runtime, which warpgrind stands in for.
static bool is_in_driver(const XmlElement *wanted) {
    const char *function = text_of(wanted, "func"), *module = text_of(wanted, "module");
    if (module && strstr(module, "libcuda")) return true;
    if (!function) return false;
    size_t prefix = starts_with(function, "cuda") ? 4 : starts_with(function, "cu") ? 2 : 0;
    return starts_with(function, "libcudart_static") || starts_with(function, "__cudart") ||
           (prefix && isupper((u8)function[prefix]));
}

// The frames must come in order. Others may lie between, since inlining differs.
static bool stack_matches(const XmlElement *stack, Frames frames, bool is_host) {
    size_t at = 0;
    if (!stack) return true;
    VEC_EACH (wanted, &stack->children) {
        if (!same_text((*wanted)->name, "frame")) continue;
        if (is_host && is_in_driver(*wanted)) {
            // A static runtime's frame names the program that it is linked into.
            const char *module = text_of(*wanted, "module");
            if (!module || strstr(module, "libcuda") ||
                (frames.count && path_matches(module, frames.items[0].module)))
                continue;
            return false;
        }
        while (at < frames.count && !frame_matches(*wanted, &frames.items[at])) at++;
        if (at++ >= frames.count) return false;
    }
    return true;
}

static bool place_matches(const XmlElement *holder, const Record *finding) {
    const XmlElement *where = child_of(holder, "where");
    if (!where) return true;
    VEC_EACH (location, &finding->locations)
        VEC_EACH (frame, &location->frames)
            if (!frame->module && frame_matches(where, frame)) return true;
    return false;
}

bool xml_suppression_matches(const XmlElement *record, const Record *finding) {
    const XmlElement *what = child_of(record, "what");

    if (!same_text(text_of(record, "kind"), sanitizer_kind(finding))) return false;
    return number_matches(text_of(what, "result"), record_number(finding, "error_code", 1)) &&
           number_matches(text_of(what, "size") ?: text_of(what, "accessSize"),
                          sanitizer_size(finding)) &&
           text_matches(text_of(what, "api"), sanitizer_call(finding)) &&
           text_matches(text_of(what, "error"), sanitizer_error_name(finding)) &&
           place_matches(record, finding) && place_matches(child_of(what, "source"), finding) &&
           place_matches(child_of(what, "destination"), finding) &&
           stack_matches(child_of(record, "deviceStack"), sanitizer_stack(finding, false), false) &&
           stack_matches(child_of(record, "hostStack"), sanitizer_stack(finding, true), true);
}
