namespace Example.Cad;

/// <summary>The running program. Its API may be used only on the thread that made it.</summary>
/// <param name="showDialog">Shows a modal dialog, and returns when a person has closed it.</param>
public sealed class Application(Action<string> showDialog)
{
    private readonly int apiThread = Environment.CurrentManagedThreadId;

    public Document NewDocument() => new(this);

    public void ShowDialog(string text) => showDialog(text);

    internal void EnsureApiThread()
    {
        if (Environment.CurrentManagedThreadId != apiThread)
        {
            throw new InvalidOperationException("The document was changed outside of the API context.");
        }
    }
}

public sealed class Document
{
    private readonly Application application;
    private readonly List<Element> elements = [];
    private long lastId;

    internal Document(Application application) => this.application = application;

    public IReadOnlyList<Element> Elements => elements;

    public bool IsModifiable => Undo is not null;

    /// <summary>How to take back each change of the open transaction.</summary>
    internal Stack<Action>? Undo { get; set; }

    public Element? GetElement(ElementId id) => elements.Find(element => element.Id.Value == id.Value);

    public void Delete(ElementId id)
    {
        var element = GetElement(id) ?? throw new ArgumentException("No element has that id.", nameof(id));
        Record(undo: () => elements.Add(element));
        elements.Remove(element);
    }

    internal ElementId Add(Element element)
    {
        Record(undo: () => elements.Remove(element));
        elements.Add(element);
        return new ElementId(++lastId);
    }

    internal void Record(Action undo)
    {
        application.EnsureApiThread();
        (Undo ?? throw new ModificationOutsideTransactionException()).Push(undo);
    }
}

/// <summary>Every change needs one. Disposing of it before <see cref="Commit"/> takes its changes back.</summary>
public sealed class Transaction(Document document) : IDisposable
{
    private bool started;

    public void Start()
    {
        document.Undo = document.IsModifiable ? throw new InvalidOperationException("A transaction is already open.") : new();
        started = true;
    }

    public void Commit()
    {
        document.Undo = started ? null : throw new InvalidOperationException("The transaction was not started.");
        started = false;
    }

    public void Dispose()
    {
        if (started)
        {
            while (document.Undo!.TryPop(out var undo))
            {
                undo();
            }
            Commit();
        }
    }
}

public sealed class ModificationOutsideTransactionException()
    : InvalidOperationException("The document was changed with no open transaction.");
