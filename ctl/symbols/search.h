/* The search for one build's names: it is offered files, keeps the names of those that are of that build, and
 * remembers why others were no use. */
#pragma once

#include "ctl/symbols/identity.h"

typedef struct Search Search;

typedef struct FoundName {
        const char *text;                  /* valid until the next look-up */
        uint64_t bytes_before, bytes_from; /* of the function, around the offset that was looked up */
} FoundName;

typedef enum SearchGoal {
        SEARCH_NAMES, /* and lines, if it is an ELF file */
        SEARCH_FILE,  /* any whole ELF file of the build */
        SEARCH_CODE,  /* one that has its code, as a debug file has not */
} SearchGoal;

int search_new(const Identity *identity, SearchGoal goal, Search **ret);
void search_free(Search *search);
DEFINE_CLEANUP(Search *, search_free)

const Identity *search_identity(const Search *search);

/* What build a file is of, by its content. Returns false if it is neither an ELF file nor a map. */
bool search_identify_file(int fd, Identity *ret);

/* Returns 1 if the file is of the build and whole, else 0 or -ENOMEM. `origin` is its path or URL. */
int search_offer(Search *search, int fd, const char *origin);

/* Whether it lacks nothing but lines. */
bool search_has_names(const Search *search);

/* Whether no other file could add to it. */
bool search_is_done(const Search *search);

/* Keeps the first remark, which is a clause. */
void search_remark(Search *search, const char *format, ...) _printf_(2, 3);

/* Call once, when all is offered. Returns why names may be missing, or NULL if it has them. */
const char *search_finish(Search *search);

/* The file that has lines, or was the goal; else -1. It stays the search's. Gives no path for a download. */
int search_file(const Search *search, const char **ret_path);

/* `mapped` is the identity of the mapping that holds the offset. */
bool search_address_of(const Search *search, const Identity *mapped, uint64_t file_offset, uint64_t *ret);

/* Returns false in a gap. */
bool search_find(Search *search, uint64_t address, FoundName *ret);
