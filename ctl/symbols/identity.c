#include "ctl/symbols/identity.h"

#include <ctype.h>
#include <stdio.h>

#include "common/base/json.h"
#include "common/base/text.h"

#define HEX_DIGITS "0123456789abcdefABCDEF"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._+-"
/* A .build-id tree takes the first two for a folder. */
#define MIN_ID_DIGITS 4
/* A symbol server pads a shorter build id to 20 bytes. */
#define SERVER_ID_PADDING "0000000000000000000000000000000000000000"

static void to_lower_case(char *text) {
        for (; *text; text++)
                *text = (char) tolower((unsigned char) *text);
}

bool identity_set_id(Identity *identity, const char *text) {
        size_t digits = text ? strlen(text) : 0;
        if (digits < MIN_ID_DIGITS || digits > IDENTITY_MAX_ID_DIGITS || digits % 2 != 0 ||
            strspn(text, HEX_DIGITS) != digits || strspn(text, "0") == digits)
                return false;

        memcpy(identity->id, text, digits + 1);
        to_lower_case(identity->id);
        return true;
}

void identity_set_name(Identity *identity, const char *path) {
        const char *name = path_basename(path ? path : "");
        size_t length = strspn(name, NAME_CHARACTERS);

        if (name[0] != '.' && length <= IDENTITY_MAX_NAME_BYTES &&
            (!name[length] || streq(name + length, " (deleted)")))
                memcpy(identity->name, name, length);
}

/* A number, or a string such as "0x7ae70". */
static bool read_address(const cJSON *metadata, const char *key, uint64_t *ret) {
        const char *text = json_member_text(metadata, key);
        int64_t number;

        if (!text) {
                const cJSON *item = json_member(metadata, key);
                if (!item || json_integer(item, INT32_MIN, INT64_MAX, &number) < 0)
                        return false;
                *ret = (uint64_t) number;
                return true;
        }

        const char *hex = startswith(text, "0x");
        if (!hex)
                return parse_unsigned(text, 0, UINT64_MAX, ret) == 0;
        if (!*hex || strlen(hex) > 2 * sizeof *ret || hex[strspn(hex, HEX_DIGITS)])
                return false;
        *ret = strtoull(hex, NULL, 16);
        return true;
}

static bool parse_elf(const cJSON *metadata, const char *mapped_path, Identity *identity) {
        uint64_t address, offset;

        identity->kind = IDENTITY_ELF;
        identity_set_name(identity, mapped_path);
        if (read_address(metadata, "p_vaddr", &address) && read_address(metadata, "p_offset", &offset)) {
                identity->has_bias = true;
                identity->bias = address - offset;
        }
        return identity_set_id(identity, json_member_text(metadata, "build_id"));
}

static bool parse_pe(const cJSON *metadata, Identity *identity) {
        identity->kind = IDENTITY_R2RMAP;
        identity_set_name(identity, json_member_text(metadata, "perfmap_name"));
        identity->has_bias = read_address(metadata, "text_offset", &identity->bias);
        return identity->has_bias &&
               identity_set_id(identity, json_member_text(metadata, "perfmap_signature")) &&
               strlen(identity->id) == R2RMAP_SIGNATURE_DIGITS;
}

bool identity_parse(const char *metadata, const char *mapped_path, Identity *ret) {
        _cleanup_json_ cJSON *json = cJSON_Parse(metadata);
        const char *type = json_member_text(json, "type");
        Identity identity = { 0 };

        if (!type || !(streq(type, "ELF") ? parse_elf(json, mapped_path, &identity)
                                          : streq(type, "PE") && parse_pe(json, &identity)))
                return false;
        *ret = identity;
        return true;
}

const char *identity_id_noun(const Identity *identity) {
        return identity->kind == IDENTITY_ELF ? "build id" : "signature";
}

bool identity_key(const Identity *identity, KeyKind kind, Key *ret) {
        const char *id = identity->id, *name = identity->name;
        const char *padding = &SERVER_ID_PADDING[MIN(strlen(id), strlen(SERVER_ID_PADDING))];
        bool needs_name = kind == KEY_SERVER_IMAGE || kind == KEY_SERVER_R2RMAP || kind >= KEY_NAME_DEBUG;
        IdentityKind owner = kind == KEY_SERVER_R2RMAP ? IDENTITY_R2RMAP : IDENTITY_ELF;

        if ((needs_name && !*name) || (kind != KEY_NAME && identity->kind != owner))
                return false;

#define SET_PATH(...) (void) snprintf(ret->path, sizeof ret->path, __VA_ARGS__)
        switch (kind) {
        case KEY_DEBUGINFOD_DEBUG:
        case KEY_DEBUGINFOD_IMAGE:
                SET_PATH("buildid/%s/%s", id, kind == KEY_DEBUGINFOD_DEBUG ? "debuginfo" : "executable");
                break;
        case KEY_SERVER_DEBUG:
                SET_PATH("_.debug/elf-buildid-sym-%s%s/_.debug", id, padding);
                break;
        case KEY_SERVER_IMAGE:
                SET_PATH("%s/elf-buildid-%s%s/%s", name, id, padding, name);
                break;
        case KEY_SERVER_R2RMAP:
                SET_PATH("%s/r2rmap-v1-%s/%s", name, id, name);
                break;
        case KEY_BUILD_ID_DEBUG:
        case KEY_BUILD_ID_IMAGE:
                SET_PATH(".build-id/%.2s/%s%s", id, id + 2, kind == KEY_BUILD_ID_DEBUG ? ".debug" : "");
                break;
        default:
                SET_PATH("%s%s", name,
                         kind == KEY_NAME_DEBUG ? ".debug"
                         : kind == KEY_NAME_DBG ? ".dbg"
                                                : "");
        }
#undef SET_PATH

        if (kind < KEY_FIRST_LOCAL)
                to_lower_case(ret->path);
        return true;
}
