#include "tool/cli/output.h"

#include "tool/report/words.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

// %p, %q{VAR} and %%. Any other % stays, but Compute Sanitizer refuses it.
static const char *expanded(const char *pattern, bool strict, Error *error) {
    Writer path;
    FILE *out = writer_open(&path);
    for (const char *at = pattern; *at; at++) {
        if (starts_with(at, "%p")) {
            fprintf(out, "%d", getpid());
            at++;
        } else if (starts_with(at, "%q{") && strchr(at, '}')) {
            fputs(getenv(strndup(at + 3, strcspn(at + 3, "}"))) ?: "", out);
            at = strchr(at, '}');
        } else if (*at == '%' && at[1] != '%' && strict) {
            return error_set(error, "in %s, only %%p, %%q{VAR} and %%%% may follow a %%", pattern),
                   NULL;
        } else {
            fputc(*at, out);
            at += starts_with(at, "%%");
        }
    }
    return writer_close(&path);
}

static bool names(const char *path, const struct stat *file) {
    struct stat status;
    return !stat(path, &status) && same_file(&status, file);
}

// Any argument of the program may be a file that it reads, alone or as in --input=FILE.
static bool is_input(const char *path, const Options *options) {
    struct stat file;
    if (stat(path, &file) || !S_ISREG(file.st_mode)) return false;
    VEC_EACH (suppressions, &options->suppressions)
        if (names(*suppressions, &file)) return true;
    for (char **word = options->command; *word; word++)
        if (names(*word, &file) || (strchr(*word, '=') && names(strchr(*word, '=') + 1, &file)))
            return true;
    return names("/dev/stdin", &file);
}

static bool is_taken(const Output *output, const char *path) {
    for (Format format = 0; format < FORMAT_COUNT; format++)
        if (same_text(output->files[format].path, path)) return true;
    return same_text(output->log.path, path);
}

// Leaves `to` as it is on failure.
static bool open_file(Output *output, Destination *to, const char *pattern, const Options *options,
                      Error *error) {
    if (!pattern) return true;
    const char *name = expanded(pattern, options->banner, error);
    if (!name) return false;
    if (is_input(name, options))
        return error_set(error, "%s is an input of this run, so no report is written over it",
                         name);
    Destination opened = {.format = to->format,
                          .may_be_shard = to->format == FORMAT_JSON && options->merge &&
                                          options->json_name_is_apart};
    if (!destination_open(&opened, name, error)) return false;
    if (opened.path && is_taken(output, opened.path))
        return error_set(error, "two reports would be written to %s", name);
    *to = opened;
    return true;
}

static bool has_banner(const Options *options) {
    return options->format == FORMAT_SANITIZER && !options->style.quiet;
}

static void write_banner(FILE *out, const Options *options) {
    fprintf(out, "%s %s\n", options->style.prefix, options->banner);
}

bool output_open(Output *output, const Options *options, Error *error) {
    *output = (Output){.log = {options->format, .stream = options->banner ? stdout : stderr}};
    bool good = open_file(output, &output->log, options->log_file, options, error);
    for (Format format = 0; format < FORMAT_COUNT; format++) {
        output->files[format].format = format;
        good &= open_file(output, &output->files[format], options->files[format], options, error);
    }
    if (has_banner(options) && output->log.stream) write_banner(output->log.stream, options);
    return good;
}

static bool wants_colour(const Options *options, FILE *out) {
    if (options->colour != COLOUR_AUTO) return options->colour == COLOUR_ALWAYS;
    return out && isatty(fileno(out)) && !*(getenv("NO_COLOR") ?: "") &&
           !same_text(getenv("TERM"), "dumb");
}

static void render(FILE *out, Format format, const Style *style, const Report *report) {
    switch (format) {
    case FORMAT_TEXT: text_write(out, report, style); break;
    case FORMAT_EDITOR: editor_write(out, report, style); break;
    case FORMAT_JSON: json_write(out, report); break;
    case FORMAT_SARIF: sarif_write(out, report); break;
    case FORMAT_HTML: html_write(out, report); break;
    case FORMAT_SANITIZER: sanitizer_write(out, report, style); break;
    case FORMAT_JUNIT: junit_write(out, report); break;
    case FORMAT_LCOV: lcov_write(out, &report->coverage); break;
    case FORMAT_XML: sanitizer_xml_write(out, report); break;
    default: suppressions_write(out, report); break;
    }
}

// Whether the program may have left a line open where the report goes. Only a file can tell. A
// terminal or a pipe is taken to have one if the program's standard output goes there too.
static bool line_is_open(FILE *stream) {
    struct stat own, output;
    if (!stream || fstat(fileno(stream), &own)) return false;
    if (!S_ISREG(own.st_mode)) return !fstat(STDOUT_FILENO, &output) && same_file(&own, &output);
    char last = '\n';
    int file = open(xformat("/proc/self/fd/%d", fileno(stream)), O_RDONLY | O_CLOEXEC);
    bool is_open = file >= 0 && pread(file, &last, 1, own.st_size - 1) == 1 && last != '\n';
    if (file >= 0) close(file);
    return is_open;
}

// In one piece, so that the reports of several MPI ranks do not interleave.
static bool deliver(const Destination *to, bool is_log, const Options *options,
                    const Report *report) {
    Style style = options->style;
    style.colour = wants_colour(options, to->stream);
    Writer text;
    FILE *out = writer_open(&text);
    if (is_log && has_banner(options) && !to->stream) write_banner(out, options);
    bool is_silent = style.quiet && !report->findings.count;
    if (is_log && !options->banner && !options->merge && !report->refused && !is_silent &&
        line_is_open(to->stream))
        fputc('\n', out);
    render(out, to->format, &style, report);
    if (is_log && options->gen_suppressions) render(out, FORMAT_SUPPRESSIONS, &style, report);
    fflush(out);
    if (to->format == FORMAT_SUPPRESSIONS && to->path && text.size)
        fputs(suppressions_seal(text.text, text.size), out);
    writer_close(&text);
    Error error;
    // A run that never started has nothing to put in place of an earlier one's findings.
    if (report->refused && to->is_precious) {
        if (is_log) fwrite(text.text, 1, text.size, stderr);
        fprintf(stderr, "warpgrind: %s is left as an earlier run wrote it\n", to->name);
        return true;
    }
    // Nobody need be reading a standard stream, as after `| head`.
    if (destination_write(to, text.text, text.size, &error) || !to->name) return true;
    if (is_log && to->stream != stderr) fwrite(text.text, 1, text.size, stderr);
    fprintf(stderr, "warpgrind: %s\n", error.text);
    return false;
}

bool output_write(const Output *output, const Options *options, const Report *report) {
    bool good = deliver(&output->log, true, options, report);
    for (const Destination *to = output->files; to < output->files + FORMAT_COUNT; to++)
        if (to->name && to->format != FORMAT_REPRODUCER)
            good &= deliver(to, false, options, report);
    return good;
}
