// Causes collections of every kind, and writes its own account of them, as JSON, to the file that it is given.
using System.Runtime.CompilerServices;

namespace Collector;

static class Program
{
    static readonly object?[] Kept = new object?[20_000];

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Allocate(int count)
    {
        for (int i = 0; i < count; i++)
            Kept[i % Kept.Length] = new byte[1000];
    }

    static void Main(string[] args)
    {
        for (int round = 0; round < 3; round++)
        {
            Allocate(30_000);
            GC.Collect(0);
            GC.Collect(1);

            long previous = GC.GetGCMemoryInfo(GCKind.Background).Index;
            GC.Collect(2, GCCollectionMode.Forced, blocking: false);
            Allocate(10_000);
            // The runtime may choose a blocking collection instead.
            for (int tries = 0; tries < 100 && GC.GetGCMemoryInfo(GCKind.Background).Index == previous; tries++)
                Thread.Sleep(10);
        }
        GC.Collect();

        GCMemoryInfo last = GC.GetGCMemoryInfo();
        File.WriteAllText(args[0], $$"""
            {
              "atLeastGeneration": [{{GC.CollectionCount(0)}}, {{GC.CollectionCount(1)}}, {{GC.CollectionCount(2)}}],
              "lastBackground": {{GC.GetGCMemoryInfo(GCKind.Background).Index}},
              "last": {{last.Index}},
              "lastPromotedBytes": {{last.PromotedBytes}},
              "lastHeapBytes": {{last.HeapSizeBytes}},
              "allocatedBytes": {{GC.GetTotalAllocatedBytes()}}
            }
            """);
    }
}
