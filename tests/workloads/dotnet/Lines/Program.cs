// Speaks the protocol of workload.h, but counts rounds. The tests find lines by the comments at their ends.
using System.Runtime.CompilerServices;
using EmbeddedLines;

namespace Lines;

static class Program
{
    const int Steps = 1_000_000;
    static long sink;

    static void Main(string[] arguments)
    {
        if (arguments.Length > 0)
        {
            SequencePoints.Print(arguments);
            return;
        }
        for (Console.WriteLine("ready"); Console.ReadLine() is { } line; Console.WriteLine("ready"))
        {
            // Each type has the methods compiled anew.
            string[] words = line.Split(' ');
            for (int left = int.Parse(words[0]); left > 0; left--)
                _ = words[1] switch { "early" => Round<int>(), "late" => Round<long>(), _ => Plain() };
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Round<T>()
    {
        sink = Spin<T>(Steps); // first call
        sink = Spin<T>(Steps); // second call
        Library.Call<T>([MethodImpl(MethodImplOptions.NoInlining)] () => Spin<T>(Steps) + 1); // lambda
        ResumeAsync<T>().Wait();
        return Chain<T>();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Plain()
    {
        sink = Spin<int>(Steps); // first plain call
        sink = Spin<int>(Steps); // second plain call
        sink = Spin<int>(Steps); // third plain call
        return 0;
    }

    // The compiler keeps the sum on the IL's stack, so the runtime takes all this for one statement.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Chain<T>()
    {
        long sum = Spin<T>(Steps);
        sum += Spin<T>(Steps);
        return sum;
    }

    static async Task ResumeAsync<T>()
    {
        sink = Spin<T>(Steps); // before await
        await Task.Yield();
        sink = Spin<T>(Steps); // after await
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Spin<T>(int steps)
    {
        long state = steps;
        for (int i = 0; i < 10; i++) state = state * 5 + i;
        for (int i = 0; i < steps; i++) state = state * state + i; // hot
        for (int i = 0; i < 10; i++) state = state * 7 + i;
        return state;
    }
}
