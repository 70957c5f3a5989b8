/* What an interpreter's native code and its command line look like. Plain data. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/cursor.h"

/* Options that are not listed, such as those that give the program's text, mean that there is no script. */
typedef struct CommandSyntax {
        const char *program; /* its name, less any version */
        /* Letters of options. */
        const char *switches;
        const char *with_value;           /* the rest of the word, or else the next word */
        const char *with_suffix;          /* the rest of the word, if any */
        const char *with_script;          /* the value is the script or the module */
        const char *const *long_switches; /* prefixes */
} CommandSyntax;

/* Lists end in NULL. */
typedef struct Appearance {
        const char *const *files; /* that hold nothing but the interpreter, by name less any version */
        /* How its functions' names begin, as JSON lists for METADATA_KEY_INTERPRETER. */
        const char *linked_functions;    /* in a larger program */
        const char *generated_functions; /* in the code that it compiles */
        CommandSyntax command;
} Appearance;

extern const Appearance python_appearance, ruby_appearance, php_appearance, node_appearance;

typedef enum CodeOrigin {
        CODE_OF_FILE,
        CODE_OF_RUNTIME_BINARY, /* a file that the runtime has claimed */
        CODE_GENERATED,
} CodeOrigin;

/* The JSON list that tells which functions of a mapping are the interpreter's own; NULL if none is. */
const char *appearance_own_functions(const Appearance *appearance, const char *path, CodeOrigin origin);

/* Whether the path's last part is that name, with or without a version: python3.13t, libruby-3.1.so.3.1. */
bool is_versioned_name(const char *path, const char *name);

/* Points into the command line, whose words end in NULs, at the script's name less its folder. NULL unless it
 * is sure that the word is no other argument. */
const char *appearance_find_script(const Appearance *appearance, Bytes command_line);
