/* What the readers of bpftrace's, bcc's and DTrace's text share. Each prints a frame on a line, leaf first,
 * and then a count. Their errors are those of reader.h. */
#pragma once

#include "convert/read/profiles/profile.h"
#include "convert/read/text/text-scan.h"
#include "convert/read/text/text.h"

/* The entry that is being read. Its frames are the profile's `stack`. */
typedef struct Entry {
        Profile *profile;
        Buffer keys; /* those that are no stacks; they name the process */
        uint32_t pid;
        size_t part_start; /* in the stack, of the second, where a kernel's and a user's are printed */
} Entry;

static inline void entry_deinit(Entry *entry) {
        buffer_deinit(&entry->keys);
}

static inline bool entry_has_frames(const Entry *entry) {
        return entry->profile->stack.count > 0;
}

void entry_clear(Entry *entry);
void entry_add_key(Entry *entry, Bytes key);

/* As the tool spells it, with an offset or as an address. Only what is given of `frame` is set. */
int entry_add_frame(Entry *entry, SourceLine frame, Error *error);

/* Call between two stacks of an entry. */
static inline void entry_begin_stack(Entry *entry) {
        entry->part_start = entry->profile->stack.count;
}

/* Adds it to the profile, and clears it. */
int entry_finish(Entry *entry, Weight weight, Error *error);

/* Gives the next line, less a ^C that the terminal put before it. Returns 0 at the end. */
int entry_next_line(Entry *entry, Error *error, Bytes *ret);

/* At the end of the text. */
int entry_check_end(const Entry *entry, bool is_open, Error *error);

static inline size_t line_indent(Bytes line) {
        return line.size - scan_trim_start(line).size;
}

static inline bool line_is_count(Bytes line, uint64_t *ret) {
        return scan_decimal(scan_trim_start(line), ret);
}

/* Takes `ADDRESS ` off the front of a frame, and ` (/path)` off its end, as the tools' verbose forms have
 * them. */
SourceLine frame_parse_verbose(Bytes text);
