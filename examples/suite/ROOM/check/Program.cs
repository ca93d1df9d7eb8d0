// LAB-HIDDEN
var document = Check.NewDocument();
Check.That(Work.Run(document, [(0, 0), (4, 0), (4, 3)]), "a triangle can be built");
Check.That(!Work.Run(document, [(0, 0), (2, 0), (2, 2), (2, 2)]), "a side of no length cannot be built");
var sides = document.Elements.Cast<Wall>().Select(wall => wall.Axis.Length).Order().ToList();
Check.That(sides.Count == 3, "only the triangle's walls may remain");
for (var i = 0; i < sides.Count; i++)
{
    Check.Metres(3 + i, sides[i], "a side");
}
Check.That(!document.IsModifiable, "a transaction was left open");
Check.Passed();
