var document = new Application(Console.WriteLine).NewDocument();
Work.Run(document, length: 5, height: 3);
Console.WriteLine($"The document has {document.Elements.Count} element(s).");
