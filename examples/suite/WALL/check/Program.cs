// LAB-HIDDEN
var document = Check.NewDocument();
var wall = Work.Run(document, 7.5, 2.4);
Check.That(document.Elements.Single() == wall, "the document must hold that one wall");
Check.Metres(7.5, wall.Axis.Length, "length");
Check.Metres(2.4, wall.Height, "height");
Check.That(!document.IsModifiable, "a transaction was left open");
Check.Passed();
