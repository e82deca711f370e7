// The command line.
#pragma once
#include "base/settings.h"
#include "tool/report/formats.h"
#include "tool/report/suppressions.h"

enum { EXIT_ERRORS = 66 };

typedef enum Colour { COLOUR_AUTO, COLOUR_ALWAYS, COLOUR_NEVER } Colour;

typedef enum EngineChoice { ENGINE_CPU, ENGINE_GPU } EngineChoice;

typedef struct Options {
    Settings settings;
    EngineChoice engine;
    char **command; // the program and its arguments, or the files to merge
    const char *nvcc_flags;
    double timeout; // seconds; 0 is none
    u32 explore;
    bool debug, dap;
    bool merge, help, version, list_options;

    const char *replay, *sources; // a reproducer, and the folder of its source files
    bool anonymize, threads_given, timeout_given;
    u32 shrink_seconds, replay_mib; // 0 for the default

    Format format; // of the log
    Colour colour;
    Style style;
    const char *log_file;
    const char *files[FORMAT_COUNT]; // reports beside the log
    bool json_name_is_apart;         // "--json FILE" rather than "--json=FILE"
    Texts suppressions;
    Suppressions accepted; // what those files hold, once they are read
    bool gen_suppressions, warnings_as_errors, check_frameworks;
    u32 error_status;

    // Standing in for Compute Sanitizer.
    const char *banner; // NULL when not
    const char *save_file;
    u32 tool_checks;
    bool checks_given, leak_check, no_api_errors, save_xml;
    bool cuda_optional, ignore_exit_status;
} Options;

static inline bool options_need_gpu(const Options *options) {
    return options->engine == ENGINE_GPU || options->settings.compare;
}

// On failure, `options` still says where and how to write the report.
bool options_parse(Options *options, char **argv, Error *error);
void options_write_help(FILE *out, const Options *options);
void options_write_list(FILE *out); // for shell completion
