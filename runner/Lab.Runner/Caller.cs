using System.Text;
using System.Text.Json;
using System.Threading.Channels;

namespace Lab.Runner;

/// <summary>The way back to one connection. Sending only queues, so the API thread never waits for a reader.</summary>
internal sealed class Caller(Stream stream)
{
    private static readonly JsonSerializerOptions Options = new() { PropertyNamingPolicy = JsonNamingPolicy.SnakeCaseLower };

    private readonly Channel<string> outbox = Channel.CreateUnbounded<string>();

    public static string Json(object value) => JsonSerializer.Serialize(value, Options);

    public void Reply(JsonElement? id, object? result) => Send(new { Jsonrpc = "2.0", Id = id, Result = result });

    public void Fail(JsonElement? id, int code, string message) =>
        Send(new { Jsonrpc = "2.0", Id = id, Error = new { Code = code, Message = message } });

    public void Notify(string method, object parameters) => Send(new { Jsonrpc = "2.0", Method = method, Params = parameters });

    public void Close() => outbox.Writer.TryComplete();

    public async Task WriteAllAsync()
    {
        while (await outbox.Reader.WaitToReadAsync().ConfigureAwait(false) && outbox.Reader.TryPeek(out var line))
        {
            await stream.WriteAsync(Encoding.UTF8.GetBytes(line + "\n")).ConfigureAwait(false);
            outbox.Reader.TryRead(out _);
        }
    }

    /// <summary>Waits a moment for the queue to empty, so that a crash loses no result already known.</summary>
    public void Drain() => SpinWait.SpinUntil(() => outbox.Reader.Count == 0, TimeSpan.FromSeconds(5));

    private void Send(object message) => outbox.Writer.TryWrite(Json(message));
}
