import java.io.BufferedReader;
import java.io.FileReader;
import java.io.InputStreamReader;
import weka.classifiers.Classifier;
import weka.core.Instances;

/** Arguments: a learner's class, an ARFF file, the number of training rows. Answers "fit" and "predict". */
public class WekaServer {
    public static void main(String[] arguments) throws Exception {
        Instances all = new Instances(new BufferedReader(new FileReader(arguments[1])));
        all.setClassIndex(all.numAttributes() - 1);
        int rows = Integer.parseInt(arguments[2]);
        Instances training = new Instances(all, 0, rows);
        Classifier model = (Classifier) Class.forName(arguments[0]).getConstructor().newInstance();

        // Let the just-in-time compiler finish before anything is timed.
        Instances sample = new Instances(all, 0, Math.min(rows, 2000));
        for (long end = System.nanoTime() + 1_000_000_000L; System.nanoTime() < end; ) {
            model.buildClassifier(sample);
            for (int turn = 0; turn < 10; turn++) {
                predict(model, sample, 0);
            }
        }
        System.out.println("ready");

        BufferedReader requests = new BufferedReader(new InputStreamReader(System.in));
        for (String request; (request = requests.readLine()) != null; ) {
            if (request.equals("fit")) {
                model.buildClassifier(training);
                System.out.println("fitted");
            } else {
                System.out.println(predict(model, all, rows));
            }
        }
    }

    /** One character a row, counted from '0'. A row that Id3 leaves unclassified gets the first class. */
    static String predict(Classifier model, Instances rows, int first) throws Exception {
        StringBuilder classes = new StringBuilder();
        for (int row = first; row < rows.numInstances(); row++) {
            classes.append((char) ('0' + (int) model.classifyInstance(rows.instance(row))));
        }
        return classes.toString();
    }
}
