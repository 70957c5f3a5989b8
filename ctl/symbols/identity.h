/* What a mapping's metadata says of its file. A trace is untrusted, so all that is kept here is safe as one
 * part of a path or of a URL. Plain data. */
#pragma once

#include "common/base/macro.h"

#define IDENTITY_MAX_ID_DIGITS 128
#define IDENTITY_MAX_NAME_BYTES 200
#define R2RMAP_SIGNATURE_DIGITS 32

typedef enum IdentityKind {
        IDENTITY_ELF,
        IDENTITY_R2RMAP,
} IdentityKind;

typedef struct Identity {
        IdentityKind kind;
        char id[IDENTITY_MAX_ID_DIGITS + 1];    /* the build id or the signature, in lower-case hex */
        char name[IDENTITY_MAX_NAME_BYTES + 1]; /* of the ELF file or the map; empty if it is not safe */
        bool has_bias;
        uint64_t bias; /* an offset in the mapped file plus this is an address among its symbols */
} Identity;

/* Returns false if the metadata identifies no build. */
bool identity_parse(const char *metadata, const char *mapped_path, Identity *ret);

/* Returns false unless the text is whole bytes in hex, and not all zero. */
bool identity_set_id(Identity *identity, const char *text);

/* To the path's last part, if that is safe. */
void identity_set_name(Identity *identity, const char *path);

/* "build id" or "signature". */
const char *identity_id_noun(const Identity *identity);

typedef enum KeyKind {
        KEY_DEBUGINFOD_DEBUG,
        KEY_SERVER_DEBUG,
        KEY_DEBUGINFOD_IMAGE,
        KEY_SERVER_IMAGE,
        KEY_SERVER_R2RMAP,
        KEY_FIRST_LOCAL, /* from here on, only folders have them */
        KEY_BUILD_ID_DEBUG = KEY_FIRST_LOCAL,
        KEY_BUILD_ID_IMAGE,
        KEY_NAME_DEBUG,
        KEY_NAME_DBG,
        KEY_NAME,
        KEY_KIND_COUNT,
} KeyKind;

typedef struct Key {
        char path[2 * IDENTITY_MAX_NAME_BYTES + IDENTITY_MAX_ID_DIGITS + 32];
} Key;

/* Where a folder or a server may keep the file. Returns false if the file has no such key. */
bool identity_key(const Identity *identity, KeyKind kind, Key *ret);
