/* Turns the records that --event names into samples, ahead of the selector, so that nothing later needs to
 * know of them. Errors are whole sentences. */
#pragma once

#include "convert/payload/field-values.h"
#include "convert/payload/summed-events.h"
#include "convert/select/selector.h"

/* JSON's readers hold no greater whole number exactly. */
#define MAX_EVENT_SUM (UINT64_C(1) << 53)

/* What is worked out once for each type of record. */
typedef struct SummedType {
        bool is_known;
        SummedRole role;
        const SummedEvent *row; /* or NULL */
        Layout layout;
        uint32_t leaf, weight; /* fields, or NO_FIELD */
        bool is_of_perf;       /* so it has details in place of fields */
} SummedType;

/* A thread's latest. */
typedef struct WaitStart {
        bool is_open;
        uint32_t thread, stack;
        int64_t time_ns;
} WaitStart;

typedef struct EventSamples {
        const Selection *selection;
        Catalog *catalog;
        const char *name;   /* of the records; NULL if --event can mean none */
        const char *weight; /* the field that is summed, or NULL */
        char *value_name;   /* NAME or NAME.FIELD: that of the samples' type; NULL without --event */

        ARRAY(SummedType) types; /* by the id of the record type */
        uint32_t first_type;     /* id + 1 of the first that is summed itself */
        uint32_t value_type;
        bool has_weight_field; /* in any of those */
        Buffer perf_fields;    /* those that the first of perf's records has */
        double total;
        IdMap giving_choices; /* the event_choices of the chunks that had such an event */

        IdMap past_ticks; /* the processes that have sent an AllocationSampled */
        Interner waiters;
        ARRAY(WaitStart) starts; /* by the id of those */
        IdMap stacks_with_leaf;  /* by a stack and a text */
        ARRAY(double) fractions; /* by stack: what rounding has left over so far */
        Decoder decoder;
        Buffer leaf;
} EventSamples;

/* The caller deinits it, whatever the result. */
int event_samples_init(EventSamples *samples, const Selection *selection, Catalog *catalog);
void event_samples_deinit(EventSamples *samples);

/* What must be read for a window: a wait's start or end may lie outside it. */
Span event_samples_widen(const EventSamples *samples, Span window);

/* Gives the selector a record's sample, if it makes one, and the record, if the writer wants that. */
int event_samples_add(EventSamples *samples, const Source *source, const Event *event, Selector *selector,
                      Error *error);

/* For the sum of a field that is beyond MAX_EVENT_SUM. */
int event_samples_refuse_sum(const EventSamples *samples, Error *error);

/* For a side of a diff that has no such event: settles what its sums, all 0, are of. */
int event_samples_settle_empty(EventSamples *samples);
