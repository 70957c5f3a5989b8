// One of each kind of method that the compiler makes and names. Each spends its time in Work.
using System.Runtime.CompilerServices;

namespace Sugar;

interface IPriced<TKey, TValue> { Task PriceAsync(); }

sealed class Cart : IPriced<int, string>
{
    static long sink;
    readonly Action initialised = () => Work();

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Work()
    {
        for (int i = 0; i < 900; i++) sink += Steps();
    }

    static long Steps()
    {
        long total = 0;
        for (int i = 0; i < 900; i++) total = total * 31 + i;
        return total;
    }

    public static long Tour()
    {
        var cart = new Cart();
        cart.initialised();
        cart.TotalAsync(1).Wait();
        cart.ResumeAsync().Wait();
        foreach (int item in cart.Items()) sink += item;
        cart.DrainAsync().Wait();
        cart.Lambdas(1);
        cart.Locals(1);
        ((IPriced<int, string>)cart).PriceAsync().Wait();
        new Shelf<int>.Row().FindAsync(1L).AsTask().Wait();
        new Shelf<int>.Row().Sort(1L);
        return 1;
    }

    async Task TotalAsync(int depth)
    {
        Work();
        if (depth > 0) await TotalAsync(depth - 1);
    }

    async Task ResumeAsync()
    {
        await Task.Yield();
        Work();
    }

    IEnumerable<int> Items()
    {
        try
        {
            Work();
            yield return 1;
        }
        finally { Work(); }
    }

    async IAsyncEnumerable<int> StreamAsync()
    {
        await Task.CompletedTask;
        Work();
        yield return 1;
    }

    async Task DrainAsync()
    {
        await foreach (int item in StreamAsync()) sink += item;
    }

    void Lambdas(int captured)
    {
        Action<byte> plain = _ => Work();
        Action<short> capturing = _ => { sink += captured; Work(); };
        Func<Task> waiting = async () => { await Task.CompletedTask; sink += captured; Work(); };
        plain(1);
        capturing(1);
        waiting().Wait();
    }

    void Locals(int captured)
    {
        void Add(int amount) { sink += amount + captured; Work(); }
        static async Task SaveAsync() { await Task.CompletedTask; Work(); }
        Add(1);
        SaveAsync().Wait();
    }

    async Task IPriced<int, string>.PriceAsync()
    {
        await Task.CompletedTask;
        Action<byte> inner = _ => Work();
        inner(1);
    }
}

static class Shelf<T>
{
    public sealed class Row
    {
        public async ValueTask<TKey> FindAsync<TKey>(TKey key)
        {
            await Task.CompletedTask;
            Cart.Work();
            return key;
        }

        public void Sort<TKey>(TKey key)
        {
            Action<byte> compare = _ => { GC.KeepAlive(key); Cart.Work(); };
            compare(1);
        }
    }
}
