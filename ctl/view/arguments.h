/* Turns a request into a command of tracectl. A request gives only the values of listed flags, none of which
 * names a file or a server: those come from the command line of `view` alone. */
#pragma once

#include "common/base/buffer.h"
#include "ctl/view/view.h"

/* The kinds of command, which differ in the flags that they take. */
typedef enum Question {
        ASK_STATE = 1 << 0, /* of the daemon, with no selection */
        ASK_PIN = 1 << 1,
        ASK_TIMELINE = 1 << 2,
        ASK_REPORT = 1 << 3,
        ASK_FLAME = 1 << 4,
        ASK_PROFILE = 1 << 5,
        ASK_DIFF = 1 << 6,
        ASK_CHANGE_FLAME = 1 << 7,
        ASK_CHANGE_PROFILE = 1 << 8,
} Question;

/* A zeroed one is empty. */
typedef struct ViewCommand {
        Buffer words; /* each ends in a NUL */
        Buffer text;  /* for a shell */
} ViewCommand;

/* `opening` is the verb and its fixed flags, and ends in NULL. `output_path` is NULL for JSON; else it is
 * only shown, and the command writes to standard output. The caller deinits the command, whatever the result.
 */
int view_command_init(ViewCommand *command, const View *view, const char *const *opening, Question question,
                      const WebRequest *request, const char *output_path, Error *error);
void view_command_deinit(ViewCommand *command);

/* What `view` itself was given, as a request would give it: { flag: [values] }. */
bool view_add_first_selection(const Invocation *invocation, cJSON *selection);
