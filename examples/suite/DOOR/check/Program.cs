// LAB-HIDDEN
var document = Check.NewDocument();
Work.Run(document, 10, 3);
Check.Metres(10, document.Elements.OfType<Wall>().Single().Axis.Length, "length");
var doors = document.Elements.OfType<Door>().OrderBy(door => door.Offset).ToList();
Check.That(doors.Select(door => door.Name).SequenceEqual(["D1", "D2", "D3"]), "the doors must be D1, D2 and D3");
for (var i = 0; i < doors.Count; i++)
{
    Check.Metres(2.5 * (i + 1), doors[i].Offset, doors[i].Name);
}
Check.That(!document.IsModifiable, "a transaction was left open");
Check.Passed();
