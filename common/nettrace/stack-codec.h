/* How frames, and values other than time, go into NetTrace, where a stack is only a list of addresses
 * (docs/store-format.md). A frame that has no address gets a made-up one, with a mapping and a symbol by
 * which TraceEvent names it. No other code knows what those addresses are. */
#pragma once

#include "common/base/truncation.h"
#include "common/base/value-types.h"
#include "common/nettrace/universal.h"

/* Of one location. Of a longer chain the outermost are kept. */
#define MAX_LOCATION_LINES 256

/* What is empty or 0 is unknown. */
typedef struct SourceLine {
        Bytes module, function, file;
        uint32_t line;
        bool is_bare; /* it is shown by its function alone, as [runnable] is */
} SourceLine;

typedef struct SourceLocation {
        const SourceLine *lines; /* innermost first; more than one where code was inlined */
        size_t line_count;       /* at least 1 */
        /* The names of its mapping and its symbol. For a made-up address both may be left empty, and are then
         * taken from the outermost line. */
        Bytes mapping;
        SymbolName symbol;
} SourceLocation;

/* It remembers what one stream has been told. */
typedef struct StackEncoder StackEncoder;

/* The writer must outlive it. It numbers its mappings and symbols from 2^30; the caller's lie below. */
int stack_encoder_new(NettraceWriter *writer, StackEncoder **ret);
void stack_encoder_free(StackEncoder *encoder);
DEFINE_CLEANUP(StackEncoder *, stack_encoder_free)

/* Call with each event that starts the pid afresh, and at its exit. */
void stack_encoder_forget_process(StackEncoder *encoder, uint32_t pid);

/* These give the address that stands for a frame in the stacks of `origin`'s process, until that is
 * forgotten. They write what the stream lacks for it, from `origin`, which has no stack. The first hashes all
 * the texts, so keep what it gives. */
int stack_encoder_put_location(StackEncoder *encoder, const NettraceOrigin *origin,
                               const SourceLocation *location, uint64_t *ret_address);
/* The leaf of a wait for a CPU. */
int stack_encoder_put_runnable(StackEncoder *encoder, const NettraceOrigin *origin, uint64_t *ret_address);
/* Goes after the outermost frame of a stack that is not whole. */
int stack_encoder_put_cut(StackEncoder *encoder, const NettraceOrigin *origin, TruncationCause cause,
                          uint64_t *ret_address);

/* Gives a real address its lines, after its mapping and its symbol, and before its samples. It writes nothing
 * if their names tell as much. */
int stack_encoder_add_lines(StackEncoder *encoder, const NettraceOrigin *origin, uint64_t mapping_id,
                            uint64_t address, const SourceLocation *location);

/* A sample of a type that is not time, at `origin`'s stack. */
int stack_encoder_add_value(StackEncoder *encoder, const NettraceOrigin *origin, const ValueType *type,
                            uint64_t value);

/* An address for a frame whose location is known only after its samples, and how to tell it then. */
int stack_encoder_reserve(StackEncoder *encoder, uint64_t *ret_address);
int stack_encoder_name_reserved(StackEncoder *encoder, const NettraceOrigin *origin, uint64_t address,
                                const SourceLocation *location);

/* What stands for that outermost frame if nobody knows whether its stack is whole, and how to tell it. */
uint64_t address_as_doubtful_root(uint64_t address);
bool address_is_doubtful_root(uint64_t address);

bool address_is_made_up(uint64_t address);
bool mapping_is_made_up(uint64_t start, Bytes name);

/* The address under which a reader finds the lines of this one. */
uint64_t address_of_lines(uint64_t address);

/* Whether an address, in a mapping of that name, marks a stack that is not whole. */
bool address_marks_cut(uint64_t address, Bytes mapping, TruncationCause *ret_cause);

/* What the name of a mapping tells: the module of code that names none, and a function only if it marks a
 * cut. The texts may point into it. */
SourceLine source_line_of_mapping(Bytes mapping);

/* Of a Location event. */
SourceLine source_line_of_event(const NettracedLocation *event);
