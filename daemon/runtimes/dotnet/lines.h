/* The files and lines of the methods of one .NET process. A method's map to its IL is kept
 * only if its assembly has a PDB, and that is read once a sample has a frame there. Workers do the looking
 * and the reading. Zeroed but for the budget of `maps`, it is ready for use. */
#pragma once

#include "common/base/interner.h"
#include "daemon/runtimes/dotnet/il-maps.h"
#include "daemon/runtimes/dotnet/pdb-files.h"
#include "daemon/runtimes/source.h"

typedef struct Assembly Assembly;
typedef struct MappedImage MappedImage;

typedef struct DotnetLines {
        IlMaps incoming; /* those of its batch wait to hear of their module, or of its PDB */
        CodeMap maps;
        IdMap unoptimized_code; /* its address, by assembly and row */
        Interner pdb_ids;
        ARRAY(Assembly *) assemblies; /* by the number of their PDB's id */
        IdMap assembly_of_module;     /* that number + 2, or 1 for a module that names no PDB */
        ARRAY(MappedImage *) images;  /* of ReadyToRun code */
        size_t sought_image_count;
        CodeMap images_with_pdb; /* each holds its pointer */
        size_t unread_count;     /* of the PDBs that were found, and their images */
        size_t pdb_bytes;        /* with the maps of the images */
        int64_t deadline_ns;     /* for the job that is under way; or 0 */
} DotnetLines;

void dotnet_lines_deinit(DotnetLines *lines);

/* `rest` is what follows the path in the module's event. */
void dotnet_lines_add_module(DotnetLines *lines, uint64_t module_id, const char *path, Cursor rest);
void dotnet_lines_remove_module(DotnetLines *lines, uint64_t module_id);
void dotnet_lines_add_image(DotnetLines *lines, const LiveMapping *mapping, const char *path);

/* Keeps or drops the maps that have come, and looks for their PDBs. Not for the middle of a rundown. The set
 * must be part of the source, which is dispatched after each job. */
void dotnet_lines_settle(DotnetLines *lines, RuntimeSource *source);

/* Starts on a PDB that these frames need, if there is one. */
void dotnet_lines_read_for(DotnetLines *lines, RuntimeSource *source, const CapturedFrame *frames,
                           size_t count, int64_t time_ns);

/* For an address in that method. */
bool dotnet_lines_find(const DotnetLines *lines, const JitSymbol *method, uint64_t address, int64_t time_ns,
                       PdbLine *ret);
