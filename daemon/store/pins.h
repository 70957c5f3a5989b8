/* The windows that retention leaves alone, and the file in the store that lists them. Times are wall times.
 */
#pragma once

#include "common/base/error.h"
#include "common/base/json.h"
#include "common/store/layout.h"

#define MAX_PIN_NAME_BYTES 200

typedef struct Pin {
        char name[MAX_PIN_NAME_BYTES + 1];
        int64_t since_ns, until_ns;
        bool is_automatic; /* it makes way for newer ones */
        bool is_lesser;    /* by a user who may only read: it makes way for other pins, and for the history */
        cJSON *selection;  /* an object: the parameters of Export that choose processes. The list owns it. */
} Pin;

/* Oldest first. */
typedef ARRAY(Pin) Pins;

void pins_deinit(Pins *pins);

/* A file that is not there gives none. */
int pins_load(const char *path, Pins *pins);
/* The file's content; NULL if memory runs out. */
char *pins_to_text(const Pins *pins);

Pin *pins_find(const Pins *pins, const char *name);
void pins_remove(Pins *pins, Pin *pin);
bool pins_cover(const Pins *pins, const StoreChunk *chunk, bool lesser);

/* As ListPins has it, but for the size. */
cJSON *pin_to_json(const Pin *pin);

/* An automatic pin gets the time after the name, so that it is a new one each time. */
void pin_set_name(Pin *pin, const char *name, int64_t now_ns);
