//! Names that belong to .NET itself, and so are never an invention of the API.

use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

/// The type names of the .NET reference assemblies. `.ci/steps/dotnet.sh` checks the list against them.
const TYPES: &str = include_str!("base_library.txt");

/// Common types of WPF and Windows Forms, whose reference assemblies exist only on Windows, and of
/// packages that add-ins often use.
const DESKTOP: &str = "Application Binding Bitmap BitmapImage BitmapSource Border Brush Brushes Button Canvas \
    CheckBox Clipboard ComboBox Control Cursors DataGrid DataGridView DependencyObject DependencyProperty \
    DialogResult Dispatcher DispatcherTimer DockPanel FolderBrowserDialog FontWeights Form FrameworkElement \
    Graphics Grid GridLength HorizontalAlignment IValueConverter IWin32Window Icon Image ImageSource Key \
    KeyEventArgs Keyboard Label ListBox ListView MessageBox MessageBoxButton MessageBoxButtons MessageBoxImage \
    MessageBoxResult MouseEventArgs OpenFileDialog Orientation Page Panel ProgressBar RadioButton RoutedEventArgs \
    SaveFileDialog ScrollViewer SizeToContent Slider SolidColorBrush StackPanel TextBlock TextBox Thickness \
    TreeView UIElement UserControl VerticalAlignment Visibility Window WindowInteropHelper \
    WindowStartupLocation XamlReader JsonConvert JObject JArray JToken ILogger Assert Fact Theory Test \
    TestFixture TestMethod TestClass SetUp LabTest LabShutdown LabAssert LabContext";

/// Extension methods that only a sequence is ever asked for.
const LINQ: &str = "Aggregate All Any AsEnumerable AsParallel AsQueryable Cast DefaultIfEmpty Distinct DistinctBy \
    ElementAt ElementAtOrDefault First FirstOrDefault ForEach GroupBy Last LastOrDefault LongCount MaxBy MinBy OfType \
    OrderBy OrderByDescending SelectMany SequenceEqual SingleOrDefault SkipWhile TakeWhile ThenBy ThenByDescending \
    ToArray ToDictionary ToHashSet ToImmutableArray ToImmutableList ToList ToLookup Where";

/// Extension methods whose names an API could well have, such as `Join` for walls.
const LINQ_OR_API: &str = "Append Average Chunk Concat Contains Count CountBy Except ExceptBy GroupJoin Index \
    Intersect IntersectBy Join Max Min Order OrderDescending Prepend Reverse Select Single Skip SkipLast Sum Take \
    TakeLast Union UnionBy Zip";

/// Methods of strings, collections and streams. A large API has most of these names too.
const EVERYDAY: &str = "Add AddRange Append Clear Contains ContainsKey Equals Format IndexOf Insert Remove \
    RemoveAt Replace Sort Split StartsWith Substring ToString Trim TryGetValue Write WriteLine";

static NAMES: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    TYPES
        .split_whitespace()
        .chain(DESKTOP.split_whitespace())
        .collect()
});

pub fn has_type(name: &str) -> bool {
    NAMES.contains(name)
        || name
            .strip_suffix("Attribute")
            .is_some_and(|name| NAMES.contains(name))
}

pub fn has_attribute(name: &str) -> bool {
    NAMES.contains(&*format!("{name}Attribute"))
}

/// Whether `typed`, which is one key from the base library's `name`, is more likely that than an invention.
/// Short words lie close together: `Tank` is no slip for `Task`, nor `Plan` for `Plane`,
/// nor `Vector3D` for `Vector3`.
pub fn is_slip(typed: &str, name: &str) -> bool {
    let letters = |word: &str| word.to_lowercase().chars().collect::<BTreeSet<_>>();
    let is_common = [
        "File", "Guid", "List", "Math", "Path", "Regex", "String", "System", "Task",
    ]
    .contains(&name);
    let is_long = typed.len() >= 6 && !typed.contains(|c: char| c.is_ascii_digit());
    is_long || is_common && (typed.len() != name.len() || letters(typed) == letters(name))
}

pub fn types() -> impl Iterator<Item = &'static str> {
    NAMES.iter().copied()
}

pub fn is_linq(name: &str, on_a_sequence: bool) -> bool {
    LINQ.split_whitespace().any(|own| own == name)
        || on_a_sequence && LINQ_OR_API.split_whitespace().any(|own| own == name)
}

pub fn is_everyday(method: &str) -> bool {
    EVERYDAY.split_whitespace().any(|own| own == method) || is_linq(method, true)
}

pub fn is_sequence(name: &str) -> bool {
    [
        "IEnumerable",
        "ICollection",
        "IList",
        "ISet",
        "IReadOnlyList",
        "IReadOnlyCollection",
        "List",
        "Collection",
        "IDictionary",
    ]
    .contains(&name)
}
