import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.StringReader;
import java.lang.reflect.Constructor;
import java.nio.ByteOrder;
import java.nio.DoubleBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import weka.classifiers.Classifier;
import weka.core.Instance;
import weka.core.Instances;

/**
 * Arguments: a learner's class, an ARFF header, a file of cells, and the number of rows that it holds at first.
 * Answers "fit ROWS" and "predict ROWS" from that file, which holds doubles, one column after another.
 */
public class WekaServer {
    static Classifier model;
    static Instances header;
    static DoubleBuffer shared;
    static double[] cells;
    static Constructor<?> newInstance;

    public static void main(String[] arguments) throws Exception {
        model = (Classifier) Class.forName(arguments[0]).getConstructor().newInstance();
        header = new Instances(new StringReader(arguments[1]));
        header.setClassIndex(header.numAttributes() - 1);
        FileChannel file = FileChannel.open(Path.of(arguments[2]));
        shared = file.map(FileChannel.MapMode.READ_ONLY, 0, file.size())
            .order(ByteOrder.nativeOrder()).asDoubleBuffer();
        cells = new double[shared.capacity()];
        // Instance is an interface from Weka 3.7 on.
        Class<?> dense = Instance.class.isInterface() ? Class.forName("weka.core.DenseInstance") : Instance.class;
        newInstance = dense.getConstructor(double.class, double[].class);

        // Let the just-in-time compiler finish before anything is timed.
        int first = Integer.parseInt(arguments[3]);
        for (long end = System.nanoTime() + 1_000_000_000L; System.nanoTime() < end; ) {
            fit(first);
            for (int turn = 0; turn < 10; turn++) {
                predict(first);
            }
        }
        System.out.println("ready");

        BufferedReader requests = new BufferedReader(new InputStreamReader(System.in));
        for (String request; (request = requests.readLine()) != null; ) {
            int rows = Integer.parseInt(request.substring(request.indexOf(' ') + 1));
            System.out.println(request.startsWith("fit") ? fit(rows) : predict(rows));
        }
    }

    static String fit(int rows) throws Exception {
        shared.rewind().get(cells, 0, rows * header.numAttributes());
        Instances training = new Instances(header, rows);
        for (int row = 0; row < rows; row++) {
            training.add(instance(row, rows));
        }
        model.buildClassifier(training);
        return "fitted";
    }

    /** One character a row, counted from '0'. A row that Id3 leaves unclassified gets the first class. */
    static String predict(int rows) throws Exception {
        shared.rewind().get(cells, 0, rows * header.numAttributes());
        StringBuilder classes = new StringBuilder();
        for (int row = 0; row < rows; row++) {
            classes.append((char) ('0' + (int) model.classifyInstance(instance(row, rows))));
        }
        return classes.toString();
    }

    /** pandas codes a missing category as -1, and Weka as NaN. */
    static Instance instance(int row, int rows) throws Exception {
        double[] values = new double[header.numAttributes()];
        for (int column = 0; column < values.length; column++) {
            double cell = cells[column * rows + row];
            values[column] = cell < 0 && header.attribute(column).isNominal() ? Double.NaN : cell;
        }
        Instance instance = (Instance) newInstance.newInstance(1.0, values);
        instance.setDataset(header);
        return instance;
    }
}
