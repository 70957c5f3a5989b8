// Collects, throws, fights over a lock and emits events of its own, as often as each line "COUNT TASK" of its
// input says. After each line it writes its own account, as JSON, to the file that it is given, and says "ready".
using System.Diagnostics.Tracing;
using System.Runtime.CompilerServices;
using System.Runtime.ExceptionServices;
using System.Runtime.InteropServices;

namespace Troubles;

sealed class OrderException(int number) : Exception($"order {number}");

[EventSource(Name = "Troubles-Shop")]
sealed class Shop : EventSource
{
    public static readonly Shop Log = new();

    [Event(1, Level = EventLevel.Informational, Keywords = Keywords.Orders)]
    public void Order(int number, string item) => WriteEvent(1, number, item);

    [Event(2, Level = EventLevel.Verbose, Keywords = Keywords.Orders)]
    public void Detail(int number) => WriteEvent(2, number);

    [Event(3, Level = EventLevel.Informational, Keywords = Keywords.Stock)]
    public void Restock(int number) => WriteEvent(3, number);

    public static class Keywords
    {
        public const EventKeywords Orders = (EventKeywords)1, Stock = (EventKeywords)2;
    }
}

static class Program
{
    static readonly object Gate = new();
    static readonly List<long> ThrownAtNs = [];
    static readonly Dictionary<string, int> ThrownByType = [];
    static int thrown, ordered, waiterTid, length;

    [DllImport("libc")]
    static extern int gettid();

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Collect(int round) => GC.Collect(round % 3);

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Reject() => throw new OrderException(thrown++);

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Throw(int round)
    {
        ThrownAtNs.Add((DateTime.UtcNow - DateTime.UnixEpoch).Ticks * 100);
        try
        {
            Reject();
        }
        catch (OrderException)
        {
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void WaitForGate()
    {
        waiterTid = gettid();
        lock (Gate)
        {
        }
    }

    // The lock is held until the other thread has given up spinning, so each round is one contention.
    static void Fight(int round)
    {
        var waiter = new Thread(WaitForGate);
        lock (Gate)
        {
            waiter.Start();
            do
                Thread.Sleep(20);
            while ((waiter.ThreadState & ThreadState.WaitSleepJoin) == 0);
        }
        waiter.Join();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Emit(int round)
    {
        Shop.Log.Order(ordered++, "Größe😀");
        Shop.Log.Detail(round);
        Shop.Log.Restock(round);
    }

    // Its own, the library's, a fault's, and one that is thrown again as `await` does it.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Fail(int kind, string? nothing)
    {
        try
        {
            length = kind switch
            {
                0 => throw new TimeoutException(),
                1 => int.Parse("none"),
                2 => nothing!.Length,
                _ => throw new InvalidDataException(),
            };
        }
        catch (InvalidDataException exception)
        {
            ExceptionDispatchInfo.Throw(exception);
        }
    }

    // On several threads at once.
    static void Storm(int round) => Parallel.For(0, 4, kind =>
    {
        for (int again = 0; again <= kind; again++)
            try
            {
                Fail(kind, null);
            }
            catch (SystemException)
            {
            }
    });

    static void Count(Exception exception)
    {
        lock (ThrownByType)
            CollectionsMarshal.GetValueRefOrAddDefault(ThrownByType, exception.GetType().FullName!, out _)++;
    }

    static void Trickle(int round)
    {
        Throw(round);
        Thread.Sleep(5);
    }

    static void Main(string[] args)
    {
        AppDomain.CurrentDomain.FirstChanceException += (_, thrown) => Count(thrown.Exception);
        for (string? line = "0 throw"; line != null; line = Console.ReadLine())
        {
            string[] words = line.Split(' ');
            Action<int> task = words[1] switch
            {
                "collect" => Collect,
                "throw" => Throw,
                "trickle" => Trickle,
                "storm" => Storm,
                "fight" => Fight,
                "emit" => Emit,
                _ => throw new ArgumentException(line),
            };
            for (int round = 0, count = int.Parse(words[0]); round < count; round++)
                task(round);

            File.WriteAllText(args[0], $$"""
                {
                  "collections": {{GC.CollectionCount(0)}},
                  "pauseNs": {{GC.GetTotalPauseDuration().Ticks * 100}},
                  "thrownAtNs": [{{string.Join(',', ThrownAtNs)}}],
                  "thrownByType": { {{string.Join(',', ThrownByType.Select(pair => $"\"{pair.Key}\": {pair.Value}"))}} },
                  "waiterTid": {{waiterTid}},
                  "isHeard": {{(Shop.Log.IsEnabled() ? "true" : "false")}}
                }
                """);
            Console.WriteLine("ready");
        }
    }
}
