// An ordinary ASP.NET Core app on loopback. It prints its address, and serves until its input ends.
using System.Runtime.CompilerServices;

namespace WebShop;

record Order(int Id, string Customer, long Total);

static class Program
{
    static void Main()
    {
        var builder = WebApplication.CreateBuilder();
        builder.Logging.ClearProviders();
        builder.WebHost.UseUrls("http://127.0.0.1:0");
        var app = builder.Build();
        app.MapGet("/orders/{id}", (int id) => new Order(id, $"customer {id}", PriceOrder(id)));
        app.Start();
        Console.WriteLine(app.Urls.Single());
        Console.In.ReadToEnd();
        app.StopAsync().Wait();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long PriceOrder(int id)
    {
        long total = id;
        for (int item = 0; item < 5000; item++)
            total = total * 3 + item;
        return total;
    }
}
