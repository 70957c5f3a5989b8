// Speaks the protocol of workload.h; a request names a task after its number.
for (Console.WriteLine("ready"); Console.ReadLine() is { } line; Console.WriteLine("ready"))
{
    string[] words = line.Split(' ');
    CallPaths.Program.Serve(int.Parse(words[0]), words[1]);
}
