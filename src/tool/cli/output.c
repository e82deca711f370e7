#include "tool/cli/output.h"

#include "tool/cli/paths.h"
#include "tool/report/words.h"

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

// "--json prog.cu" is a forgotten file name, and must not cost the user their work.
static bool is_users_work(const char *path) {
    char head[4];
    read_head(path, head, sizeof head);
    return ends_with(path, ".cu") || !memcmp(head, "\177ELF", 4) || !memcmp(head, "#!", 2);
}

static bool open_file(FILE **file, const char *pattern, const Options *options, Error *error) {
    if (!pattern) return true;
    const char *path = expanded(pattern, options->banner, error);
    if (!path) return false;
    if (is_users_work(path))
        return error_set(
            error,
            "%s is a program, so no report is written over it; did an option lose its file name?",
            path);
    FILE *opened = same_text(path, "-") ? stdout : fopen(path, "we");
    if (!opened) return error_set(error, "cannot write %s: %m", path);
    *file = opened;
    return true;
}

bool output_open(Output *output, const Options *options, Error *error) {
    *output = (Output){.log = options->banner ? stdout : stderr};
    bool good = open_file(&output->log, options->log_file, options, error);
    for (Format format = 0; format < FORMAT_COUNT; format++)
        good &= open_file(&output->files[format], options->files[format], options, error);
    if (options->format == FORMAT_SANITIZER && !options->style.quiet)
        fprintf(output->log, "%s %s\n", options->style.prefix, options->banner);
    return good;
}

static bool wants_colour(const Options *options, FILE *out) {
    if (options->colour != COLOUR_AUTO) return options->colour == COLOUR_ALWAYS;
    return isatty(fileno(out)) && !*(getenv("NO_COLOR") ?: "") &&
           !same_text(getenv("TERM"), "dumb");
}

// In one piece, so that the reports of several MPI ranks do not interleave.
static bool write_as(Format format, FILE *file, const Options *options, const Report *report) {
    Style style = options->style;
    style.colour = wants_colour(options, file);
    Writer text;
    FILE *out = writer_open(&text);
    switch (format) {
    case FORMAT_TEXT: text_write(out, report, &style); break;
    case FORMAT_EDITOR: editor_write(out, report, &style); break;
    case FORMAT_JSON: json_write(out, report); break;
    case FORMAT_SARIF: sarif_write(out, report); break;
    case FORMAT_HTML: html_write(out, report); break;
    case FORMAT_SANITIZER: sanitizer_write(out, report, &style); break;
    case FORMAT_XML: sanitizer_xml_write(out, report); break;
    default: suppressions_write(out, report); break;
    }
    writer_close(&text);
    return fwrite(text.text, 1, text.size, file) == text.size && !fflush(file);
}

bool output_write(Output *output, const Options *options, const Report *report) {
    bool good = write_as(options->format, output->log, options, report) || !options->log_file;
    if (!good) fprintf(stderr, "warpgrind: cannot write %s: %m\n", options->log_file);
    if (options->gen_suppressions) write_as(FORMAT_SUPPRESSIONS, output->log, options, report);
    for (Format format = 0; format < FORMAT_COUNT; format++) {
        if (!output->files[format] || write_as(format, output->files[format], options, report))
            continue;
        fprintf(stderr, "warpgrind: cannot write %s: %m\n", options->files[format]);
        good = false;
    }
    return good;
}
