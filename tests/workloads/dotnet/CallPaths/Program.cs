// Each task but the last has one call path, which frame pointers alone get wrong.
using System.Linq.Expressions;
using System.Numerics;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace CallPaths;

interface IShape { int Sides(); }
sealed class Triangle : IShape { public int Sides() => 3; }
sealed class Square : IShape { public int Sides() => 4; }
sealed class Pentagon : IShape { public int Sides() => 5; }

static class Program
{
    const MethodImplOptions Apart = MethodImplOptions.NoInlining;
    const int ThreadCpuClock = 3;
    static long sink;

    [DllImport("libc")]
    static extern int clock_gettime(int clock, [Out] long[] time);

    static long ThreadCpuMs()
    {
        var time = new long[2];
        clock_gettime(ThreadCpuClock, time);
        return time[0] * 1000 + time[1] / 1_000_000;
    }

    [MethodImpl(Apart)]
    public static void Serve(int cpuMs, string task)
    {
        for (long end = ThreadCpuMs() + cpuMs; ThreadCpuMs() < end;)
            sink += task switch
            {
                "frameless" => Wrap(1_000_000),
                "replaced" => Import(cpuMs),
                "dispatch" => CountSides(),
                "brief" => CallBriefly(),
                "finally" => Guard(),
                "stackalloc" => Borrow(cpuMs),
                "dynamic" => Compiled.Price(new Square(), 1_000_000),
                "foreign" => Foreign.Run(),
                "precompiled" => Compare(),
                "sugar" => Sugar.Cart.Tour(),
                _ => throw new ArgumentException(task),
            };
    }

    [MethodImpl(Apart)]
    static long Sum(long count)
    {
        long total = 0;
        for (long i = 0; i < count; i++) total = (total * 31 + i) % 1000003;
        return total;
    }

    // Optimised, a method with one call and no loop keeps no frame pointer.
    [MethodImpl(Apart)] static long Wrap(long count) => Sum(count) + 1;

    [MethodImpl(Apart)] static long Import(int cpuMs) => SumUntil(ThreadCpuMs() + cpuMs) + 1;

    // Called once, so its loop is replaced on the stack.
    [MethodImpl(Apart)]
    static long SumUntil(long endMs)
    {
        long total = 0;
        for (long i = 1; i % 1_000_000 != 0 || ThreadCpuMs() < endMs; i++) total = (total * 31 + i) % 1000003;
        return total;
    }

    static readonly IShape[] shapes = [new Triangle(), new Square(), new Pentagon()];

    [MethodImpl(Apart)]
    static long CountSides()
    {
        long total = 0;
        for (int i = 0; i < 300_000; i++) total += shapes[i % 3].Sides();
        return total;
    }

    // These are little but their prologues and epilogues.
    [MethodImpl(Apart)]
    static long CallBriefly()
    {
        long total = 0;
        for (int i = 0; i < 300_000; i++) total += Outer(i, total, i + 1);
        return total;
    }

    [MethodImpl(Apart)] static long Outer(long a, long b, long c) => Middle(a) + a * b + Middle(c) * c;
    [MethodImpl(Apart)] static long Middle(long a) => Inner(a) + 1;
    [MethodImpl(Apart)] static long Inner(long a) => a ^ 5;

    [MethodImpl(Apart)]
    static long Guard()
    {
        try { sink += Inner(1); }
        finally { sink += Sum(1_000_000); }
        return 1;
    }

    [MethodImpl(Apart)]
    static long Borrow(int size)
    {
        Span<long> room = stackalloc long[size];
        room[0] = Sum(1_000_000);
        return room[size / 2];
    }

    static readonly BigInteger[] numbers = [.. Enumerable.Range(1, 3).Select(n => new BigInteger(n))];

    // Short calls between precompiled methods, each by way of a stub.
    [MethodImpl(Apart)]
    static long Compare()
    {
        long total = 0;
        for (int i = 0; i < 20_000; i++) total += BigInteger.GreatestCommonDivisor(numbers[i % 3] * i, numbers[2] + i).Sign;
        return total;
    }

    // Code from another compiler in the same process: one function calls another, and both keep frame pointers.
    static class Foreign
    {
        delegate void Code(long count);

        [DllImport("libc")]
        static extern nint mmap(nint address, nint size, int protection, int flags, int fd, nint offset);

        static readonly Code code = Generate();

        static Code Generate()
        {
            const int All = 7, PrivateAnonymous = 0x22;
            byte[] bytes = Convert.FromHexString(
                "554889e5" + "e802000000" + "5dc3" + // push rbp; mov rbp, rsp; call; pop rbp; ret
                "554889e5" + "48ffcf75fb" + "5dc3"); // the same around: dec rdi; jnz
            nint page = mmap(0, 4096, All, PrivateAnonymous, -1, 0);
            Marshal.Copy(bytes, 0, page, bytes.Length);
            return Marshal.GetDelegateForFunctionPointer<Code>(page);
        }

        [MethodImpl(Apart)]
        public static long Run()
        {
            code(1_000_000);
            return 1;
        }
    }

    static class Compiled
    {
        public static readonly Func<Square, long, long> Price = Compile();

        static Func<Square, long, long> Compile()
        {
            ParameterExpression shape = Expression.Parameter(typeof(Square)), count = Expression.Parameter(typeof(long));
            var sum = Expression.Call(((Func<long, long>)Sum).Method, count);
            return Expression.Lambda<Func<Square, long, long>>(Expression.Add(sum, count), "Price", [shape, count]).Compile();
        }
    }
}
