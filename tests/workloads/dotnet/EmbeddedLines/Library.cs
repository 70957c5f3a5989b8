using System.Runtime.CompilerServices;

namespace EmbeddedLines;

public static class Library
{
    public static long Sink;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Call<T>(Func<long> work)
    {
        Sink++;
        Sink = work(); // embedded call
        Sink++;
    }
}
