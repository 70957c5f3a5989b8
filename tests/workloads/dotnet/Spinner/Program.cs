// Speaks the protocol of workload.h. A request may name a task after its number.
using System.Numerics;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Spinner;

static class Program
{
    const int Steps = 2_000_000;
    static int generation;
    static long sink;
    const int Sigpipe = 13;
    const int ThreadCpuClock = 3;

    [DllImport("libc")]
    static extern int clock_gettime(int clock, [Out] long[] time);

    [DllImport("libc")]
    static extern nint signal(int number, nint handler);

    [DllImport("hidden_chain")]
    static extern void spin_with_no_chain(int cpuMilliseconds);

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void SpinNatively(int cpuMilliseconds) => spin_with_no_chain(cpuMilliseconds);

    static void Main(string[] arguments)
    {
        if (arguments is [var milliseconds])
        {
            Spend(int.Parse(milliseconds), () => HotLoop(Steps));
            Console.WriteLine("done");
            return;
        }
        for (Console.WriteLine("ready"); Console.ReadLine() is { } line; Console.WriteLine("ready"))
        {
            string[] words = line.Split(' ');
            Serve(int.Parse(words[0]), words.Length > 1 ? words[1] : "");
        }
    }

    static void Serve(int amount, string task)
    {
        switch (task)
        {
            case "":
                Spend(amount, () => HotLoop(Steps));
                break;
            case "late":
                Spend(amount, () => LateLoop(Steps));
                break;
            case "precompiled":
                Spend(amount, Multiply);
                break;
            case "generate":
                RunGenerated(amount);
                Collect();
                break;
            case "flood":
                Flood(amount);
                break;
            case "native":
                SpinNatively(amount);
                break;
            case "sigpipe":
                signal(Sigpipe, 0);
                break;
            case "exit":
                Environment.Exit(amount);
                break;
            default:
                throw new ArgumentException(task);
        }
    }

    // The thread's own clock, since a rundown or the JIT may be busy on another.
    static long ThreadMilliseconds()
    {
        var time = new long[2];
        clock_gettime(ThreadCpuClock, time);
        return time[0] * 1000 + time[1] / 1_000_000;
    }

    static void Spend(int cpuMilliseconds, Func<long> work)
    {
        long end = ThreadMilliseconds() + cpuMilliseconds;
        while (ThreadMilliseconds() < end)
            sink += work();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long HotLoop(int steps)
    {
        long state = 1;
        for (int i = 0; i < steps; i++)
            state = state * 3 + i;
        return state;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long LateLoop(int steps)
    {
        long state = 1;
        for (int i = 0; i < steps; i++)
            state = state * 5 + i;
        return state;
    }

    // Nothing else loads System.Runtime.Numerics, which ships as ReadyToRun code.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Multiply() => BigInteger.Pow(3, 100_000).GetBitLength();

    // Counts its argument down.
    static Func<long, long> Generate(string name)
    {
        var method = new DynamicMethod(name, typeof(long), [typeof(long)], typeof(Program).Module);
        ILGenerator code = method.GetILGenerator();
        Label again = code.DefineLabel();
        code.MarkLabel(again);
        code.Emit(OpCodes.Ldarg_0);
        code.Emit(OpCodes.Ldc_I8, 1L);
        code.Emit(OpCodes.Sub);
        code.Emit(OpCodes.Dup);
        code.Emit(OpCodes.Starg_S, (byte)0);
        code.Emit(OpCodes.Brtrue, again);
        code.Emit(OpCodes.Ldarg_0);
        code.Emit(OpCodes.Ret);
        return method.CreateDelegate<Func<long, long>>();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void RunGenerated(int cpuMilliseconds)
    {
        var generated = Generate($"Generated{++generation}");
        Spend(cpuMilliseconds, () => generated(Steps));
    }

    // A generated method's code is freed, for the next one to take, after several collections.
    static void Collect()
    {
        for (int i = 0; i < 4; i++)
        {
            GC.Collect();
            GC.WaitForPendingFinalizers();
        }
    }

    // Each method makes an event of about 20 KB.
    static void Flood(int count)
    {
        for (int i = 0; i < count; i++)
            sink += Generate(new string('x', 10_000) + i)(1);
    }
}
