#include "code/excerpt/aliases.h"

#include "base/source_file.h"
#include "base/text.h"

#include <stdlib.h>

static char *own_copy(Aliases *aliases, Substring text) {
    return arena_text(&aliases->arena, text.start, text.length);
}

// Frees `made`.
static const char *enter(Aliases *aliases, Names *table, Substring name, char *made) {
    char *alias = own_copy(aliases, text_of(made));
    free(made);
    return *names_slot(table, (Substring){own_copy(aliases, name), name.length}) = alias;
}

// The launcher words some findings by these.
static const char *telling_extension(const char *name) {
    const char *dot = strrchr(name, '.');
    return dot && is_one_of(dot, strlen(dot), ".cu .cuh .h .hpp .c .cc .cpp .py") ? dot : "";
}

static char *new_file_alias(Aliases *aliases, const char *path) {
    const char *folder = source_file_is_library(path) ? LIBRARY_FOLDER : "";
    const char *name = file_name(path);
    if (strrchr(name, '\\')) name = strrchr(name, '\\') + 1;
    const char *extension = telling_extension(name);
    if (aliases->hides_names)
        return xformat("%sfile%u%s", folder, ++aliases->file_count, extension);
    char *alias = xformat("%s%s", folder, name);
    for (u32 number = 2; names_get(&aliases->taken_files, text_of(alias)); number++) {
        free(alias);
        alias = xformat("%s%.*s-%u%s", folder, (int)(strlen(name) - strlen(extension)), name,
                        number, extension);
    }
    return alias;
}

// The host's compiler and the device's may spell one file's path differently.
const char *alias_of_file(Aliases *aliases, const char *path) {
    char *real = source_files_are_distrusted() ? NULL : realpath(path, NULL);
    const char *alias = names_get(&aliases->files, text_of(real ?: path));
    if (!alias) {
        const char *telling = real && !source_file_is_library(path) && *path != '/' ? real : path;
        alias = enter(aliases, &aliases->files, text_of(real ?: path),
                      new_file_alias(aliases, telling));
        *names_slot(&aliases->taken_files, text_of(alias)) = aliases;
    }
    free(real);
    return alias;
}

static Substring without_digits(Substring name) {
    while (name.length && strchr("0123456789", name.start[name.length - 1])) name.length--;
    return name;
}

// It says nothing about the program, and may say something to the engine.
static bool is_compilers_own(Substring name) {
    static const char *const prefixes[] = {"%", "$L__", "$str", "__local_depot",
                                           "__dynamic_shmem_"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (name.length >= strlen(prefixes[i]) && starts_with(name.start, prefixes[i])) return true;
    Substring stem = without_digits(name);
    return is_one_of(stem.start, stem.length,
                     "_ WARP_SZ param retval func_retval temp_param_reg prototype_");
}

static char *new_symbol_alias(Aliases *aliases, Substring name, const char *noun) {
    static const char parameter[] = "_param_";
    Substring stem = without_digits(name);
    int digits = (int)(name.length - stem.length);
    const char *registers = digits ? names_get(&aliases->symbols, stem) : NULL;
    if (registers && ends_with(registers, "_"))
        return xformat("%s%.*s", registers, digits, stem.start + stem.length);
    size_t owner = stem.length - MIN(stem.length, strlen(parameter));
    const char *function = digits && owner && starts_with(stem.start + owner, parameter)
                               ? names_get(&aliases->symbols, (Substring){name.start, owner})
                               : NULL;
    if (function)
        return xformat("%s%.*s", function, (int)(name.length - owner), name.start + owner);
    return xformat("%s%u", noun, ++aliases->symbol_count);
}

const char *alias_of_symbol(Aliases *aliases, Substring name, const char *noun) {
    const char *alias = names_get(&aliases->symbols, name);
    if (alias) return alias;
    if (!aliases->hides_names || is_compilers_own(name))
        return aliases_keep(aliases, name), names_get(&aliases->symbols, name);
    return enter(aliases, &aliases->symbols, name, new_symbol_alias(aliases, name, noun));
}

const char *alias_of_word(Aliases *aliases, Substring name) {
    if (!aliases->hides_names || !name.length || text_is(name, "this"))
        return own_copy(aliases, name);
    return names_get(&aliases->words, name)
               ?: enter(aliases, &aliases->words, name, xformat("name%u", ++aliases->word_count));
}

void aliases_keep(Aliases *aliases, Substring symbol) {
    enter(aliases, &aliases->symbols, symbol, xformat("%.*s", (int)symbol.length, symbol.start));
}

void aliases_note_registers(Aliases *aliases, Substring stem) {
    if (aliases->hides_names && !is_compilers_own(stem) && !names_get(&aliases->symbols, stem))
        enter(aliases, &aliases->symbols, stem, xformat("registers%u_", ++aliases->symbol_count));
}

void aliases_free(Aliases *aliases) {
    names_free(&aliases->symbols);
    names_free(&aliases->words);
    names_free(&aliases->files);
    names_free(&aliases->taken_files);
    arena_free(&aliases->arena);
}
