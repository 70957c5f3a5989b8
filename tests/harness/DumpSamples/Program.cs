// Prints the samples of NetTrace files as TraceEvent sees them, one JSON object a line.
// Usage: DumpSamples SCRATCH-FOLDER machine|runtime TRACE...

using System.Text.Json;
using Microsoft.Diagnostics.Tracing;
using Microsoft.Diagnostics.Tracing.Etlx;

using var output = new StreamWriter(Console.OpenStandardOutput());
var indexPath = Path.Combine(args[0], "trace.etlx");

foreach (var path in args.Skip(2))
{
    using var log = new TraceLog(TraceLog.CreateFromEventPipeDataFile(path, indexPath));
    foreach (var sample in log.Events.Where(args[1] == "runtime" ? IsRuntimeSample : IsMachineSample))
    {
        output.WriteLine(JsonSerializer.Serialize(new
        {
            name = sample.EventName,
            value = IsMachineSample(sample) ? sample.PayloadByName("Value") : 1,
            process = sample.ProcessName,
            pid = sample.ProcessID,
            tid = sample.ThreadID,
            unix_ns = (sample.TimeStamp.ToUniversalTime() - DateTime.UnixEpoch).Ticks * 100,
            stack = LeafFirstFrames(sample).Reverse(),
        }));
    }
}

static bool IsMachineSample(TraceEvent traceEvent) =>
    traceEvent.ProviderName == "Universal.Events";

static bool IsRuntimeSample(TraceEvent traceEvent) =>
    traceEvent.ProviderName == "Microsoft-DotNETCore-SampleProfiler";

static IEnumerable<string> LeafFirstFrames(TraceEvent sample)
{
    for (var frame = sample.CallStack(); frame != null; frame = frame.Caller)
        yield return $"{OrUnknown(frame.CodeAddress.ModuleName)}!{OrUnknown(frame.CodeAddress.FullMethodName)}";
}

static string OrUnknown(string name) => name.Length > 0 ? name : "?";
