// Prints the first events of each kind in NetTrace files as TraceEvent decodes them, one JSON object a line.
// Usage: DumpEvents runtime|declared|with-stacks EVENTS-OF-EACH-KIND TRACE...

using System.Text.Json;
using Microsoft.Diagnostics.Tracing;
using Microsoft.Diagnostics.Tracing.Etlx;
using Microsoft.Diagnostics.Tracing.Parsers;
using Microsoft.Diagnostics.Tracing.Parsers.Clr;

using var output = new StreamWriter(Console.OpenStandardOutput());
var limit = int.Parse(args[1]);

foreach (var path in args.Skip(2))
{
    using var source = new EventPipeEventSource(path);
    var counts = new Dictionary<(string, TraceEventID), int>();

    void Print(TraceEvent traceEvent)
    {
        var kind = (traceEvent.ProviderName, traceEvent.ID);
        if ((counts[kind] = counts.GetValueOrDefault(kind) + 1) > limit)
            return;
        output.WriteLine(JsonSerializer.Serialize(new
        {
            file = Path.GetFileName(path),
            provider = traceEvent.ProviderName,
            id = (int)traceEvent.ID,
            name = traceEvent.EventName,
            pid = traceEvent.ProcessID,
            tid = traceEvent.ThreadID,
            stack = args[0] == "with-stacks" ? LeafFirstFrames(traceEvent) : null,
            fields = traceEvent.PayloadNames
                .Select((name, index) => (name, value: Plain(traceEvent.PayloadValue(index))))
                .DistinctBy(field => field.name)
                .ToDictionary(field => field.name, field => field.value),
        }));
    }

    if (args[0] == "with-stacks")
    {
        using var log = new TraceLog(TraceLog.CreateFromEventPipeDataFile(path));
        foreach (var traceEvent in log.Events.Where(each => !each.ProviderName.StartsWith("Universal.")))
            Print(traceEvent);
        continue;
    }
    if (args[0] == "runtime")
    {
        source.Clr.All += Print;
        new ClrRundownTraceEventParser(source).All += Print;
        new ClrPrivateTraceEventParser(source).All += Print;
    }
    else
        source.Dynamic.All += Print;
    source.Process();
}

static IEnumerable<string> LeafFirstFrames(TraceEvent traceEvent)
{
    for (var frame = traceEvent.CallStack(); frame != null; frame = frame.Caller)
        yield return $"{frame.CodeAddress.ModuleName}!{frame.CodeAddress.FullMethodName}";
}

static object? Plain(object? value) => value switch
{
    Enum number => Convert.ToInt64(number),
    DateTime time => time.ToUniversalTime().ToString("o"),
    double number when !double.IsFinite(number) => number.ToString(),
    float number when !float.IsFinite(number) => number.ToString(),
    IDictionary<string, object> members => members.ToDictionary(pair => pair.Key, pair => Plain(pair.Value)),
    Array items => items.Cast<object>().Select(Plain).ToList(),
    _ => value,
};
