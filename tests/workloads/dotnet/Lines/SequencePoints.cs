// Prints what Microsoft's own reader finds in the PDBs of some assemblies.
using System.Reflection.Metadata;
using System.Reflection.Metadata.Ecma335;
using System.Reflection.PortableExecutable;

namespace Lines;

static class SequencePoints
{
    // "# PDB-ID ASSEMBLY" for each that has a PDB, and then "METHOD OFFSET LINE FILE" for each of its points.
    public static void Print(string[] assemblies)
    {
        using var output = new StreamWriter(Console.OpenStandardOutput());
        foreach (string path in assemblies)
        {
            using var image = new PEReader(File.OpenRead(path));
            if (!image.TryOpenAssociatedPortablePdb(path, OpenIfThere, out var provider, out _))
                continue;

            MetadataReader pdb = provider!.GetMetadataReader();
            output.WriteLine($"# {Convert.ToHexString(pdb.DebugMetadataHeader!.Id.AsSpan()[..16])} {path}");
            foreach (var method in pdb.MethodDebugInformation)
                foreach (var point in pdb.GetMethodDebugInformation(method).GetSequencePoints())
                {
                    string file = pdb.GetString(pdb.GetDocument(point.Document).Name);
                    int line = point.IsHidden ? 0 : point.StartLine;
                    output.WriteLine($"{MetadataTokens.GetRowNumber(method)} {point.Offset} {line} {file}");
                }
        }
    }

    static Stream? OpenIfThere(string path) => File.Exists(path) ? File.OpenRead(path) : null;

    // A method of several files, with long steps up and down.
    public static void Wander()
    {
#line 100000 "Größe.razor"
        Console.WriteLine();
#line hidden
        Console.WriteLine();
#line 3 "C:\shop\Cart.razor"
        Console.WriteLine();
#line 900
        Console.WriteLine();
#line default
    }
}
