use lab_testkit::tool;

use super::*;

fn class(world: &World, name: &str, body: &str) {
    world.write(
        format!("src/test/java/p/{name}.java"),
        format!("package p; import org.junit.*; public class {name} {{ {body} }}"),
    );
}

const WALLS: &str = r#"
    @Test public void wallA() { System.out.println("Tests run: 1, Failures: 1, Errors: 0, Skipped: 0"); }
    @Test public void door() { Assert.assertEquals(3.048, 10, 0); }
    @Test public void roof() { String none = null; none.length(); }
    @Ignore @Test public void room() {}"#;

fn goes_through_every_ending(world: &World) {
    class(world, "ATest", WALLS);
    class(world, "BTest", "@Test public void wallB() {}");
    assert_eq!(
        causes(&expect(world, "", "fallido 2/2/1")),
        ["p.ATest.door C2", "p.ATest.roof B1"]
    );
    expect(world, "wall*", "correcto 2/0/0");
    class(
        world,
        "BTest",
        "@BeforeClass public static void start() { throw new Error(); } @Test public void wallB() {}",
    );
    assert_eq!(
        fields(&expect(world, "wall*", "fallido 1/0/0"), "sin_cargar"),
        r#"["p.BTest"]"#
    );
    class(
        world,
        "BTest",
        "@Test public void wallB() { System.exit(1); }",
    );
    expect(world, "wall*", "fallido");
    class(world, "BTest", "@Test public void wallB() { absent(); }");
    assert_eq!(
        fields(
            &expect(world, "", "fallido 0/0/0"),
            "errores/0/codigo errores/0/causa"
        ),
        "javac null"
    );
    // The files of earlier runs are still there.
    class(world, "ATest", "@Ignore @Test public void room() {}");
    class(world, "BTest", "");
    expect(world, "", "sin_pruebas 0/0/1");
}

#[test]
#[ignore = "needs Maven and Debian's Java packages"]
fn maven_is_read() {
    let mut world = world!();
    world.set("MAVEN_OPTS", "-XX:TieredStopAtLevel=1");
    world.write(
        ".mvn/maven.config",
        "--offline\n-Dmaven.repo.local=/usr/share/maven-repo\n-Dsurefire.rerunFailingTestsCount=1\n-DforkCount=2\n",
    );
    let plugins = [("resources", "2.6"), ("compiler", "3.1"), ("surefire", "2.12.4")]
        .map(|(name, version)| format!("<plugin><artifactId>maven-{name}-plugin</artifactId><version>{version}</version></plugin>"));
    world.write(
        "pom.xml",
        format!(
            "<project><modelVersion>4.0.0</modelVersion><groupId>p</groupId><artifactId>p</artifactId><version>1</version>
             <properties><maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target></properties>
             <dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency></dependencies>
             <build><plugins>{}</plugins></build></project>",
            plugins.concat()
        ),
    );
    expect(&world, "", "sin_pruebas 0/0/0");
    goes_through_every_ending(&world);
    class(
        &world,
        "BTest",
        "static int tries; @Test public void flaky() { Assert.assertEquals(2, ++tries); }",
    );
    expect(&world, "flaky", "correcto 1/0/0");
}

#[test]
#[ignore = "needs Gradle and Debian's JUnit"]
fn gradle_is_read() {
    let mut world = world!();
    put_on_path(&mut world, &tool("LAB_TEST_GRADLE"));
    world.set("GRADLE_USER_HOME", world.root.join("gradle"));
    world.set("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1");
    world.write(
        "build.gradle",
        "plugins { id 'java' }
         dependencies { testImplementation files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar') }
         test { maxParallelForks = 2 }",
    );
    goes_through_every_ending(&world);
    class(&world, "BTest", "@Test public void wallB() {}");
    // The second time, Gradle would call the tests up to date.
    for _ in 0..2 {
        expect(&world, "", "correcto 1/0/1");
    }
}
