#include "convert/payload/known-events.h"

#include <strings.h>

#include "common/nettrace/universal.h"

/* Events and fields are named as PerfView shows them. A newer version of an event only appends fields, so
 * each layout is that of the newest. */

// clang-format off
#define CLR "u16 ClrInstanceID"
#define METHOD \
        "x64 MethodID, x64 ModuleID, x64 MethodStartAddress, u32 MethodSize, x32 MethodToken, x32 MethodFlags, "
#define METHOD_NAMES "wstr MethodNamespace, wstr MethodName, wstr MethodSignature, "
#define BRIEF_METHOD METHOD CLR ", x64 ReJITID"
#define VERBOSE_METHOD METHOD METHOD_NAMES CLR ", x64 ReJITID"
#define IL_MAP \
        "x64 MethodID, x64 ReJITID, u8 MethodExtent, n16 CountOfMapEntries, i32[] ILOffsets, " \
        "u32[] NativeOffsets, " CLR ", x64 ILVersionID"
#define MODULE_FILE "x32 ModuleFlags, u32 Reserved1, wstr ModuleILPath, wstr ModuleNativePath, " CLR
#define DOMAIN_MODULE "x64 ModuleID, x64 AssemblyID, x64 AppDomainID, " MODULE_FILE
#define MODULE \
        "x64 ModuleID, x64 AssemblyID, " MODULE_FILE ", guid ManagedPdbSignature, u32 ManagedPdbAge, " \
        "wstr ManagedPdbBuildPath, guid NativePdbSignature, u32 NativePdbAge, wstr NativePdbBuildPath, " \
        "wstr NativeBuildId"
#define ASSEMBLY \
        "x64 AssemblyID, x64 AppDomainID, x64 BindingID, x32 AssemblyFlags, wstr FullyQualifiedAssemblyName, " CLR
#define APP_DOMAIN "x64 AppDomainID, x32 AppDomainFlags, wstr AppDomainName, u32 AppDomainIndex, " CLR
#define RUNTIME \
        CLR ", u16 Sku, u16 BclMajorVersion, u16 BclMinorVersion, u16 BclBuildNumber, u16 BclQfeNumber, " \
        "u16 VMMajorVersion, u16 VMMinorVersion, u16 VMBuildNumber, u16 VMQfeNumber, x32 StartupFlags, " \
        "u8 StartupMode, wstr CommandLine, guid ComObjectGuid, wstr RuntimeDllPath"
#define GENERATION(n) "u64 GenerationSize" #n ", u64 TotalPromotedSize" #n
#define WORKERS "u32 ActiveWorkerThreadCount, u32 RetiredWorkerThreadCount, " CLR
#define HANDLER "x64 EntryEIP, x64 MethodID, wstr MethodName, " CLR
#define PROCESS "var NamespaceId, utf8 Name, utf8 NamespaceName"

static const KnownEvent runtime_events[] = {
        { 1, "GC/Start", "u32 Count, u32 Depth, u32 Reason, u32 Type, " CLR ", u64 ClientSequenceNumber" },
        { 2, "GC/Stop", "u32 Count, u32 Depth, " CLR },
        { 3, "GC/RestartEEStop", CLR },
        { 4, "GC/HeapStats",
          GENERATION(0) ", " GENERATION(1) ", " GENERATION(2) ", " GENERATION(3) ", "
          "u64 FinalizationPromotedSize, u64 FinalizationPromotedCount, u32 PinnedObjectCount, "
          "u32 SinkBlockCount, u32 GCHandleCount, " CLR ", " GENERATION(4) },
        { 5, "GC/CreateSegment", "x64 Address, u64 Size, u32 Type, " CLR },
        { 6, "GC/FreeSegment", "x64 Address, " CLR },
        { 7, "GC/RestartEEStart", CLR },
        { 8, "GC/SuspendEEStop", CLR },
        { 9, "GC/SuspendEEStart", "u32 Reason, u32 Count, " CLR },
        { 10, "GC/AllocationTick",
          "u32 AllocationAmount, u32 AllocationKind, " CLR ", u64 AllocationAmount64, ptr TypeID, "
          "wstr TypeName, u32 HeapIndex, ptr Address, u64 ObjectSize" },
        { 11, "GC/CreateConcurrentThread", CLR },
        { 12, "GC/TerminateConcurrentThread", CLR },
        { 13, "GC/FinalizersStop", "u32 Count, " CLR },
        { 14, "GC/FinalizersStart", CLR },
        { 21, "GC/BulkSurvivingObjectRanges",
          "u32 Index, n32 Count, " CLR ", {ptr RangeBase, u64 RangeLength}[] Values" },
        { 22, "GC/BulkMovedObjectRanges",
          "u32 Index, n32 Count, " CLR ", {ptr OldRangeBase, ptr NewRangeBase, u64 RangeLength}[] Values" },
        { 23, "GC/GenerationRange",
          "u8 Generation, ptr RangeStart, u64 RangeUsedLength, u64 RangeReservedLength, " CLR },
        { 29, "GC/FinalizeObject", "ptr TypeID, ptr ObjectID, " CLR },
        { 33, "GC/PinObjectAtGCTime", "ptr HandleID, ptr ObjectID, u64 ObjectSize, wstr TypeName, " CLR },
        { 35, "GC/Triggered", "u32 Reason, " CLR },
        { 50, "ThreadPoolWorkerThread/Start", WORKERS },
        { 51, "ThreadPoolWorkerThread/Stop", WORKERS },
        { 54, "ThreadPoolWorkerThreadAdjustment/Sample", "f64 Throughput, " CLR },
        { 55, "ThreadPoolWorkerThreadAdjustment/Adjustment",
          "f64 AverageThroughput, u32 NewWorkerThreadCount, u32 Reason, " CLR },
        { 56, "ThreadPoolWorkerThreadAdjustment/Stats",
          "f64 Duration, f64 Throughput, f64 ThreadWave, f64 ThroughputWave, f64 ThroughputErrorEstimate, "
          "f64 AverageThroughputErrorEstimate, f64 ThroughputRatio, f64 Confidence, f64 NewControlSetting, "
          "u16 NewThreadWaveMagnitude, " CLR },
        { 57, "ThreadPoolWorkerThread/Wait", WORKERS },
        { 61, "ThreadPool/Enqueue", "ptr WorkID, " CLR },
        { 62, "ThreadPool/Dequeue", "ptr WorkID, " CLR },
        { 70, "Thread/Creating", "ptr ID, " CLR },
        { 71, "Thread/Running", "ptr ID, " CLR },
        { 80, "Exception/Start",
          "wstr ExceptionType, wstr ExceptionMessage, ptr ExceptionEIP, x32 ExceptionHRESULT, "
          "u16 ExceptionFlags, " CLR },
        { 81, "Contention/Start",
          "u8 ContentionFlags, " CLR ", ptr LockID, ptr AssociatedObjectID, u64 LockOwnerThreadID" },
        { 85, "AppDomainResourceManagement/ThreadCreated",
          "x64 ManagedThreadID, x64 AppDomainID, x32 Flags, u32 ManagedThreadIndex, u32 OSThreadID, " CLR },
        { 91, "Contention/Stop", "u8 ContentionFlags, " CLR ", f64 DurationNs" },
        { 141, "Method/Load", BRIEF_METHOD },
        { 142, "Method/Unload", BRIEF_METHOD },
        { 143, "Method/LoadVerbose", VERBOSE_METHOD },
        { 144, "Method/UnloadVerbose", VERBOSE_METHOD },
        { 145, "Method/JittingStarted",
          "x64 MethodID, x64 ModuleID, x32 MethodToken, u32 MethodILSize, " METHOD_NAMES CLR },
        { 146, "Method/MemoryAllocatedForJitCode",
          "x64 MethodID, x64 ModuleID, u64 JitHotCodeRequestSize, u64 JitRODataRequestSize, "
          "u64 AllocatedSizeForJitCode, x32 JitAllocFlag, " CLR },
        { 151, "Loader/DomainModuleLoad", DOMAIN_MODULE },
        { 152, "Loader/ModuleLoad", MODULE },
        { 153, "Loader/ModuleUnload", MODULE },
        { 154, "Loader/AssemblyLoad", ASSEMBLY },
        { 155, "Loader/AssemblyUnload", ASSEMBLY },
        { 156, "Loader/AppDomainLoad", APP_DOMAIN },
        { 157, "Loader/AppDomainUnload", APP_DOMAIN },
        { 159, "Method/R2RGetEntryPoint", "x64 MethodID, " METHOD_NAMES "x64 EntryPoint, " CLR },
        { 160, "Method/R2RGetEntryPointStart", "x64 MethodID, " CLR },
        { 187, "Runtime/Start", RUNTIME },
        { 190, "Method/ILToNativeMap", IL_MAP },
        { 200, "GC/IncreaseMemoryPressure", "u64 BytesAllocated, " CLR },
        { 201, "GC/DecreaseMemoryPressure", "u64 BytesFreed, " CLR },
        { 202, "GC/MarkWithType", "u32 HeapNum, " CLR ", u32 Type, u64 Promoted" },
        { 204, "GC/PerHeapHistory",
          CLR ", size FreeListAllocated, size FreeListRejected, size EndOfSegAllocated, "
          "size CondemnedAllocated, size PinnedAllocated, size PinnedAllocatedAdvance, "
          "u32 RunningFreeListEfficiency, x32 CondemnReasons0, x32 CondemnReasons1, x32 CompactMechanisms, "
          "x32 ExpandMechanisms, u32 HeapIndex, size ExtraGen0Commit, n32 Count, "
          "{size SizeBefore, size FreeListSpaceBefore, size FreeObjSpaceBefore, size SizeAfter, "
          "size FreeListSpaceAfter, size FreeObjSpaceAfter, size In, size PinnedSurv, size NonePinnedSurv, "
          "size Budget}[] Values" },
        { 205, "GC/GlobalHeapHistory",
          "u64 FinalYoungestDesired, i32 NumHeaps, u32 CondemnedGeneration, u32 Gen0ReductionCount, "
          "u32 Reason, x32 GlobalMechanisms, " CLR ", u32 PauseMode, u32 MemoryPressure, "
          "x32 CondemnReasons0, x32 CondemnReasons1, n32 Count, u32[] Values" },
        { 250, "ExceptionCatch/Start", HANDLER },
        { 251, "ExceptionCatch/Stop", "" },
        { 252, "ExceptionFinally/Start", HANDLER },
        { 253, "ExceptionFinally/Stop", "" },
        { 254, "ExceptionFilter/Start", HANDLER },
        { 255, "ExceptionFilter/Stop", "" },
        { 256, "Exception/Stop", "" },
        { 280, "TieredCompilation/Settings", CLR ", x32 Flags" },
        { 281, "TieredCompilation/Pause", CLR },
        { 282, "TieredCompilation/Resume", CLR ", u32 NewMethodCount" },
        { 283, "TieredCompilation/BackgroundJitStart", CLR ", u32 PendingMethodCount" },
        { 284, "TieredCompilation/BackgroundJitStop", CLR ", u32 PendingMethodCount, u32 JittedMethodCount" },
        { 303, "GC/AllocationSampled",
          "u32 AllocationKind, " CLR ", ptr TypeID, wstr TypeName, ptr Address, u64 ObjectSize, "
          "u64 SampledByteOffset" },
};

static const KnownEvent rundown_events[] = {
        { 141, "Method/DCStart", BRIEF_METHOD },
        { 142, "Method/DCStop", BRIEF_METHOD },
        { 143, "Method/DCStartVerbose", VERBOSE_METHOD },
        { 144, "Method/DCStopVerbose", VERBOSE_METHOD },
        { 145, "Method/DCStartComplete", CLR },
        { 146, "Method/DCStopComplete", CLR },
        { 147, "Method/DCStartInit", CLR },
        { 148, "Method/DCStopInit", CLR },
        { 149, "Method/ILToNativeMapDCStart", IL_MAP },
        { 150, "Method/ILToNativeMapDCStop", IL_MAP },
        { 151, "Loader/DomainModuleDCStart", DOMAIN_MODULE },
        { 152, "Loader/DomainModuleDCStop", DOMAIN_MODULE },
        { 153, "Loader/ModuleDCStart", MODULE },
        { 154, "Loader/ModuleDCStop", MODULE },
        { 155, "Loader/AssemblyDCStart", ASSEMBLY },
        { 156, "Loader/AssemblyDCStop", ASSEMBLY },
        { 157, "Loader/AppDomainDCStart", APP_DOMAIN },
        { 158, "Loader/AppDomainDCStop", APP_DOMAIN },
        { 187, "Runtime/Start", RUNTIME },
        { 300, "ExecutionCheckpointRundown/ExecutionCheckpointDCEnd",
          CLR ", wstr CheckpointName, i64 CheckpointTimestamp" },
};

static const KnownEvent private_events[] = {
        { 199, "GC/PinPlugAtGCTime", "ptr PlugStart, ptr PlugEnd, ptr GapBeforeSize, " CLR },
};

static const KnownEvent event_pipe_events[] = {
        { 1, "ProcessInfo", "wstr CommandLine, wstr OSInformation, wstr ArchInformation" },
};

static const KnownEvent sample_profiler_events[] = {
        { 0, "Thread/Sample", "i32 Type" },
};

static const KnownEvent universal_system_events[] = {
        { UNIVERSAL_EXISTING_PROCESS, "ExistingProcess", PROCESS },
        { UNIVERSAL_PROCESS_CREATE, "ProcessCreate", PROCESS },
        { UNIVERSAL_PROCESS_EXIT, "ProcessExit", "" },
        { UNIVERSAL_PROCESS_MAPPING, "ProcessMapping",
          "var Id, xvar StartAddress, xvar EndAddress, xvar FileOffset, utf8 FileName, var MetadataId" },
        { UNIVERSAL_PROCESS_SYMBOL, "ProcessSymbol",
          "var Id, var MappingId, xvar StartAddress, xvar EndAddress, utf8 Name" },
        { UNIVERSAL_MAPPING_METADATA, "ProcessMappingMetadata",
          "var Id, utf8 SymbolMetadata, utf8 VersionMetadata" },
};

#define PROVIDER(name, events) { name, events, ELEMENTSOF(events) }
// clang-format on

static const struct {
        const char *name;
        const KnownEvent *events;
        size_t count;
} providers[] = {
        PROVIDER("Microsoft-Windows-DotNETRuntime", runtime_events),
        PROVIDER("Microsoft-Windows-DotNETRuntimeRundown", rundown_events),
        PROVIDER("Microsoft-Windows-DotNETRuntimePrivate", private_events),
        PROVIDER("Microsoft-DotNETCore-EventPipe", event_pipe_events),
        PROVIDER("Microsoft-DotNETCore-SampleProfiler", sample_profiler_events),
        PROVIDER(UNIVERSAL_SYSTEM_PROVIDER, universal_system_events),
};

const KnownEvent *known_event_find(const char *provider, uint32_t id) {
        /* Every name that Universal.Events gives an id to starts with this field. */
        static const KnownEvent universal_event = { .fields = "var Value" };
        if (streq(provider, UNIVERSAL_EVENTS_PROVIDER))
                return &universal_event;

        FOREACH_ARRAY(known, providers, ELEMENTSOF(providers))
                if (strcasecmp(known->name, provider) == 0)
                        FOREACH_ARRAY(event, known->events, known->count)
                                if (event->id == id)
                                        return event;
        return NULL;
}

bool known_provider_misdeclares(const char *provider) {
        return streq(provider, UNIVERSAL_SYSTEM_PROVIDER);
}
