// Allocates known bytes and starves its thread pool, as each line "COUNT TASK" of its input says. After each line
// it writes its own account, as JSON, to the file that it is given, and says "ready".
using System.Collections.Concurrent;
using System.Diagnostics.Tracing;
using System.Runtime.CompilerServices;

namespace Pressure;

sealed class Order
{
    public long Number = 1, Price = 2, Customer = 3, Item = 4, Placed = 5, Paid = 6;
}

// Another user of the runtime's counters, such as a metrics library.
sealed class Watcher : EventListener
{
    public readonly ConcurrentQueue<object> Intervals = new();

    protected override void OnEventWritten(EventWrittenEventArgs written)
    {
        if (written.Payload is [IDictionary<string, object> counter] && "threadpool-thread-count".Equals(counter["Name"]))
            Intervals.Enqueue(counter["Series"]);
    }
}

static class Program
{
    const EventKeywords AllocationSampling = (EventKeywords)0x80000000000;

    static readonly Dictionary<string, long> Allocated = [];
    static readonly ManualResetEventSlim Released = new();
    static Watcher? watcher;
    public static object? Kept;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void PlaceOrders()
    {
        for (int i = 0; i < 6000; i++)
            Kept = new Order();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void FillBuffers()
    {
        for (int i = 0; i < 100; i++)
            Kept = new byte[2000];
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void MakeTable() => Kept = new long[15_000];

    // These two are not cleared, so they give many events for little time.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void GrabInts() => Kept = GC.AllocateUninitializedArray<int>(20_000);

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void GrabShorts() => Kept = GC.AllocateUninitializedArray<short>(20_000);

    static void Count(string type, Action allocate)
    {
        long before = GC.GetAllocatedBytesForCurrentThread();
        allocate();
        long bytes = GC.GetAllocatedBytesForCurrentThread() - before;
        Allocated[type] = Allocated.GetValueOrDefault(type) + bytes;
    }

    static void Allocate(int round)
    {
        Count("Pressure.Order", PlaceOrders);
        Count("System.Byte[]", FillBuffers);
        Count("System.Int64[]", MakeTable);
    }

    static void Rush(int round)
    {
        Count("System.Int32[]", GrabInts);
        Count("System.Int16[]", GrabShorts);
    }

    static void Flood(int round)
    {
        Rush(round);
        if (round % 250 == 0)
            Thread.Sleep(10);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void WaitForRelease(object? unused) => Released.Wait();

    static EventSource Source(string name) => EventSource.GetSources().First(source => source.Name == name);

    static void Watch(int seconds) => (watcher = new()).EnableEvents(
        Source("System.Runtime"), EventLevel.Critical, EventKeywords.None,
        new Dictionary<string, string?> { ["EventCounterIntervalSec"] = $"{seconds}" });

    static void Main(string[] args)
    {
        for (string? line = "0 allocate"; line != null; line = Console.ReadLine())
        {
            string[] words = line.Split(' ');
            int count = int.Parse(words[0]);
            Action<int> task = words[1] switch
            {
                "allocate" => Allocate,
                "flood" => Flood,
                "rush" => Rush,
                "starve" => _ => ThreadPool.QueueUserWorkItem(WaitForRelease),
                "release" => _ => Released.Set(),
                "watch" => round => { if (round == 0) Watch(count); },
                _ => throw new ArgumentException(line),
            };
            for (int round = 0; round < count; round++)
                task(round);

            bool isSampled = Source("Microsoft-Windows-DotNETRuntime").IsEnabled(EventLevel.Informational, AllocationSampling);
            File.WriteAllText(args[0], $$"""
                {
                  "allocated": { {{string.Join(',', Allocated.Select(pair => $"\"{pair.Key}\": {pair.Value}"))}} },
                  "isSampled": {{(isSampled ? "true" : "false")}},
                  "threads": {{ThreadPool.ThreadCount}},
                  "queue": {{ThreadPool.PendingWorkItemCount}},
                  "intervals": [{{string.Join(',', watcher?.Intervals.Select(series => $"\"{series}\"") ?? [])}}]
                }
                """);
            Console.WriteLine("ready");
        }
    }
}
